site_name: lars_path
site_description: Exact regularisation paths
theme: readthedocs
exclude_docs: refresh.py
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
  - Tutorials:
      - tutorials/regression.md
      - tutorials/classification.md
      - tutorials/survival.md
      - tutorials/change-points.md
  - Guides:
      - queries.md
      - inputs.md
      - families.md
      - cross-validation.md
      - inference.md
      - saving.md
      - large-data.md
      - scikit-learn.md
  - Other models:
      - ridge.md
      - elastic-net.md
      - group-lasso.md
      - structured.md
      - least-squares.md
      - subsets.md
  - Reference:
      - coming-from.md
      - conventions.md
      - support.md
      - api.md
      - file-format.md
  - Background:
      - background/mathematics.md
      - background/methods.md
      - background/validation.md
      - background/accuracy.md
      - background/coverage.md
      - benchmarks.md
      - architecture.md
