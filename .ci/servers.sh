# Sourced by .ci/run: puts the servers that the tests start on the PATH, and says how to install them.

export PATH=$PATH:/usr/sbin:$PWD/.tools/seaweedfs/bin:$PWD/.tools/firefox/bin

install_debian_packages() {
  local pair missing=() as_root=() policy=/usr/sbin/policy-rc.d
  for pair in sshd:openssh-server slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client ip:iproute2 \
    unshare:util-linux openssl:openssl nft:nftables cc:gcc chromium:chromium pdflatex:texlive-latex-recommended; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  (
    # Debian starts a service when it is installed, unless a policy forbids it. A machine's own policy stands.
    if [ ! -e $policy ]; then
      trap '"${as_root[@]}" rm -f $policy' EXIT
      printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin $policy
    fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
  )
}

# Installing it would bring a mail server, and put its qsub on every PATH.
unpack_gridengine() {
  [ ! -d .tools/gridengine/usr ] || return 0
  mkdir -p .tools/gridengine
  (
    cd .tools/gridengine
    apt-get download -qq gridengine-{common,client,master,exec} libjemalloc2
    for package in *.deb; do dpkg --extract "$package" .; done
  )
}

install_servers() {
  install_debian_packages
  unpack_gridengine
  command -v weed >/dev/null || micromamba create -q -y -p "$PWD/.tools/seaweedfs" -c conda-forge seaweedfs
  command -v geckodriver >/dev/null || micromamba create -q -y -p "$PWD/.tools/firefox" -c conda-forge firefox geckodriver
}
