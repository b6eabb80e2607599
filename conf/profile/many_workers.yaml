description: For several processes with one model. They share its weights and split the cores.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
env:
  workers: ${oc.env:WEB_CONCURRENCY,4}  # the variable that gunicorn and uvicorn read
cache:
  enabled: true
