# The rules that work on the whole cohort, and the report, which reads images too.
# Versions are those of requirements.txt, unless marked as the nearest that conda-forge has. pip brings the rest.
channels: [conda-forge]
dependencies:
  - python=3.11
  - anndata=0.12.19
  - beautifulsoup4=4.15.0
  - h5py=3.16.0
  - imagecodecs=2026.3.6
  - jinja2=3.1.6
  - markupsafe=3.0.4
  - matplotlib-base=3.11.2
  - networkx=3.6.1
  - numpy=2.4.6
  - openpyxl=3.1.5
  - pandas=2.3.3
  - pillow=12.3.0  # nearest
  - pyyaml=6.0.3  # nearest
  - scikit-image=0.26.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - tifffile=2026.3.3
  - zarr=3.1.6
  - pip
  - pip:
      - llvmlite==0.50.0
      - numba==0.68.1
      - opencv-python-headless==5.1.0.95
      - openslide-bin==4.0.1.2
      - openslide-python==1.4.7
      - protobuf==7.37.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyreadstat==1.3.9
      - readimc==0.9.2
      - shapely==2.2.0
      - threadpoolctl==3.8.0
      # pandas and scikit-learn load these if they find them, and would find the host's.
      - numexpr==2.14.2
      - psutil==7.2.2
      - rich==15.0.0
