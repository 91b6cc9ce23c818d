# histology.yaml for `gpus: 1`. conda-forge's GPU builds need a driver where the environment is made, and a login node
# has none. PyPI's PyTorch for Linux always brings CUDA.
# Versions are those of requirements.txt, unless marked as the nearest that conda-forge has. pip brings the rest.
channels: [conda-forge]
dependencies:
  - python=3.11
  - numpy=2.4.6
  - pandas=2.3.3
  - pillow=12.3.0  # nearest
  - pyyaml=6.0.3  # nearest
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - pip
  - pip:
      - imagecodecs==2026.3.6
      - llvmlite==0.50.0
      - numba==0.68.1
      - opencv-python-headless==5.1.0.95
      - openslide-bin==4.0.1.2
      - openslide-python==1.4.7
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - scikit-image==0.26.0
      - shapely==2.2.0
      - tifffile==2026.3.3
      - timm==1.0.27
      - torch==2.13.0
      - torchvision==0.28.0
      - zarr==3.1.6
      # pandas and scikit-learn load these if they find them, and would find the host's.
      - numexpr==2.14.2
      - psutil==7.2.2
      - rich==15.0.0
