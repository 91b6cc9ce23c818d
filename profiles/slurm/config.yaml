# spanflow run STUDY --profile "$(spanflow profile)"
# Rules state their own memory and time, which grow with each retry. Add your account and partition with
# --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 100
retries: 2
keep-going: true
latency-wait: 60
