site_name: sweep
site_description: Compare learning methods across datasets, with statistics and tables for a paper.
strict: true
use_directory_urls: false # so that the pages also open from a folder
hooks: [scripts/site/reference.py, scripts/site/pages.py]
watch: [README.md, CHANGELOG.md, src, studies]
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from another host; Pygments colours the code
  navigation_depth: 2

markdown_extensions:
  - tables
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # GitHub's anchors

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/site/docstrings.py]
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            heading_level: 2
            line_length: 100
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Guide:
      - Tutorial: tutorial.md
      - concepts.md
      - data.md
      - own-methods.md
      - running.md
      - results.md
  - Definitions:
      - spec.md
      - statistics.md
      - methods.md
      - cube.md
  - Reference: # written by scripts/site/reference.py
      - commands.md
      - api.md
      - estimators.md
  - Project:
      - performance.md
      - contributing.md
      - Studies: studies.md
      - changelog.md
