# RabbitMQ, PostgreSQL, two schedulers and a worker with the library example. Make the three secrets, then start it:
#
#   (umask 077; set -C; for name in BROKER_PASSWORD DATABASE_PASSWORD JOBFABRIC_KEY JOBFABRIC_TOKEN; do echo "$name=$(openssl rand -hex 24)"; done > .env)
#   docker compose up --build --wait

x-broker-url: &broker-url amqp://jobfabric:${BROKER_PASSWORD:?make an .env file, as the top of compose.yaml shows}@rabbitmq/jobfabric

# Not through a proxy, which Docker may name in a container's environment.
x-healthcheck: &healthcheck
  test:
    - CMD
    - python
    - -c
    - import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8470/readyz', timeout=4)
  interval: 5s
  timeout: 5s
  start_period: 60s

x-scheduler: &scheduler
  build: .
  command: [serve, --apply, /examples/library.toml, --source, examples]
  environment:
    JOBFABRIC_BROKER_URL: *broker-url
    JOBFABRIC_DATABASE_URL: postgresql://jobfabric:${DATABASE_PASSWORD:?make an .env file}@postgres/jobfabric
    JOBFABRIC_KEY: ${JOBFABRIC_KEY:?make an .env file}
    JOBFABRIC_FIRST_TOKEN: ${JOBFABRIC_TOKEN:?make an .env file}
    JOBFABRIC_TOKEN: ${JOBFABRIC_TOKEN:?make an .env file} # for `docker compose exec scheduler-1 jobfabric status`
  volumes:
    - ./examples:/examples:ro
    - schedulers:/var/lib/jobfabric # backups, which either of them may write
  healthcheck: *healthcheck
  depends_on:
    rabbitmq: { condition: service_healthy }
    postgres: { condition: service_healthy }
  init: true
  stop_grace_period: 60s # the default of 10s is too short for a running backup, which has 30s
  restart: unless-stopped

services:
  rabbitmq:
    image: rabbitmq:4.3 # the volume can be upgraded only one minor version at a time, so the tag must not float
    hostname: rabbitmq # the node's data is kept under this name
    user: rabbitmq # or an early health check would write a cookie that the server cannot read
    environment:
      RABBITMQ_DEFAULT_USER: jobfabric
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD:?make an .env file}
      RABBITMQ_DEFAULT_VHOST: jobfabric
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_connectivity]
      interval: 10s
      timeout: 10s
      start_period: 60s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: jobfabric
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?make an .env file}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jobfabric]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  scheduler-1:
    <<: *scheduler
    ports: ["127.0.0.1:8470:8470"]

  scheduler-2:
    <<: *scheduler
    ports: ["127.0.0.1:8471:8470"]

  worker:
    build: .
    command: [worker, /examples/library.py, --drain, 5m, --probes]
    environment:
      JOBFABRIC_BROKER_URL: *broker-url
    volumes:
      - ./examples:/examples:ro
      - worker:/var/lib/jobfabric # the example's own library.db
    healthcheck: *healthcheck
    depends_on:
      scheduler-1: { condition: service_healthy }
    init: true
    stop_grace_period: 360s # --drain, then the jobs' stop_grace, then the last report
    restart: unless-stopped

volumes:
  rabbitmq:
  postgres:
  schedulers:
  worker:
