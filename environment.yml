# conda env create -f environment.yml && conda activate cellbits && cellbits book
# The dependencies are those of pyproject.toml, so there is no second list to keep in step.
name: cellbits
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - --editable .[book,dask]
