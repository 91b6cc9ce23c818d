scheduler: greedy
# Rules carry a digest of their code in `params`. Snakemake's own `code` trigger would fire on every reinstall.
rerun-triggers: [mtime, params, input, software-env]
rerun-incomplete: true
