# Marker networks that differ with outcome.

from spanflow.cells.domains import DOMAINS

if MODELLING and "span" in FAMILIES:

    rule networks:
        input:
            OUT.cohort,
            OUT.model_table("features"),
            family_files(["span"]),
        output:
            [OUT.network(domain, suffix) for domain in DOMAINS for suffix in ("csv", "graphml")],
        log:
            LOGS / "networks.log",
        conda:
            "../envs/analysis.yaml"
        resources:
            mem_mb=memory(1500, times_input=10),
            runtime=minutes(20),
        params:
            uses=uses("networks", "seed", code=["steps.networks"]),
        script:
            "../workflow/scripts/networks.py"

    REPORTED.extend(rules.networks.output)
