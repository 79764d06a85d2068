# A job for a work pool. Edit the parameters, then:
#   prefect work-pool create foldwise --type process
#   prefect deploy --all
#   prefect worker start --pool foldwise
name: foldwise
# The flow comes from the installed package, so there is nothing to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: bank
    entrypoint: foldwise.flows.retraining.retraining
    work_pool:
      name: foldwise
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
    parameters:
      settings:
        name: bank
        data: /data/bank-full.csv
        target: "y"
