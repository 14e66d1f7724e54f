site_name: lars_path
site_description: Exact regularisation paths
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
            merge_init_into_class: false
nav:
  - index.md
  - Using paths:
      - queries.md
      - inputs.md
      - saving.md
      - cross-validation.md
      - inference.md
      - large-data.md
      - scikit-learn.md
      - coming-from.md
  - Models:
      - ridge.md
      - elastic-net.md
      - least-squares.md
      - subsets.md
      - group-lasso.md
      - structured.md
      - families.md
  - Reference:
      - guarantees.md
      - benchmarks.md
      - conventions.md
      - support.md
      - file-format.md
      - mathematics.md
      - architecture.md
      - api.md
