# `make docs` builds the manual into build/manual. Nothing is fetched, then or by the pages.
site_name: recolab
site_dir: build/manual
use_directory_urls: false # so that the pages also open as files, with no server
hooks: [scripts/manual_pages.py] # adds the README, the changelog and the files that pages link to

theme:
  name: readthedocs # comes with MkDocs, fonts included
  highlightjs: false # would be loaded from a CDN; Pygments colours the code at build time instead
  navigation_depth: 3
extra_css: [style.css]

nav:
  - Home: index.md
  - Tutorials:
      - Protons and alphas in a TPC: tutorials/tpc.md
      - Seeds and tracks in ACTS: tutorials/tracking.md
      - Jets: tutorials/jets.md
  - TPC:
      - Events: tpc.md
      - Tracks and vertices: tpc-tracks.md
      - Excitation spectra: tpc-physics.md
      - Files: tpc-files.md
      - Results: tpc-results.md
  - ACTS tracking:
      - Seeds and tracks: tracking.md
      - ONNX files and C++: tracking-onnx.md
      - Results: tracking-results.md
  - Jets:
      - Finding jets: jets.md
      - Method: jets-method.md
      - Results: jets-results.md
  - All fields:
      - From Python: python.md
      - Runs, sweeps and W&B: runs.md
      - ONNX export: export.md
      - Speed: speed.md
      - Architecture and extending: architecture.md
      - Dependencies: dependencies.md
      - Changelog: changelog.md
  - API reference:
      - recolab: reference/recolab.md
      - recolab.tpc: reference/tpc.md
      - recolab.tracking: reference/tracking.md
      - recolab.jets: reference/jets.md
      - recolab.sparse: reference/sparse.md

validation: # with --strict, each warning fails the build
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_style: default}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false # "Returns:" is one passage, however many lines it has
              returns_named_value: false
              warn_missing_types: false # the types are in the signatures
            filters: ["!^_"]
            inherited_members: true # such as `embed`, which every TPC network has from its base class
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            show_root_toc_entry: false
            show_root_members_full_path: true
            show_source: false
