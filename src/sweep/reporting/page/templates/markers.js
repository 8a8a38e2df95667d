// A marker's numbers, on focus, on a tap and under the pointer.

const REACH = 28; // pixels: a finger is much wider than a marker
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

function showTip(marker) {
  const tip = byId("tip");
  tip.hidden = !marker;
  if (!marker) return;
  tip.textContent = marker.getAttribute("aria-label");
  tip.style.left = 0;
  const { left, top, width } = marker.getBoundingClientRect();
  const across = Math.min(left + (width - tip.offsetWidth) / 2, document.documentElement.clientWidth - tip.offsetWidth - 4);
  tip.style.left = `${scrollX + Math.max(4, across)}px`;
  tip.style.top = `${scrollY + top - tip.offsetHeight - 8}px`;
}

function nearestMarker({ target, clientX, clientY }) {
  const picture = target.closest?.(".panel svg");
  let [nearest, least] = [null, REACH];
  for (const marker of picture ? all('[opacity="1"] > .mark', picture) : []) {
    const { left, top, width, height } = marker.getBoundingClientRect();
    const distance = Math.hypot(left + width / 2 - clientX, top + height / 2 - clientY);
    if (distance < least) [nearest, least] = [marker, distance];
  }
  return nearest;
}

function watchMarkers() {
  const focused = () => document.activeElement?.closest(".panel .mark");
  // On the document, since Chromium makes an SVG element with a listener for focus a stop of the Tab key.
  document.addEventListener("focusin", () => showTip(focused()));
  document.addEventListener("focusout", () => showTip(null));
  document.addEventListener("pointermove", (event) => event.pointerType === "mouse" && showTip(nearestMarker(event) ?? focused()));
  document.addEventListener("click", (event) => {
    const marker = nearestMarker(event);
    marker?.focus({ preventScroll: true });
    showTip(marker);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") showTip(null);
    if (!focused() || !(event.key in STEPS)) return;
    event.preventDefault();
    const markers = all(".mark", focused().closest("svg"));
    markers.at((markers.indexOf(focused()) + STEPS[event.key]) % markers.length).focus({ preventScroll: true });
  });
}
