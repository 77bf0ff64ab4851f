# docs/operations.md describes this set-up. Settings come from your shell, or from a .env file beside this one.
name: chirograph

x-chirograph: &chirograph
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  # Long enough for the requests and jobs in flight.
  stop_grace_period: 45s
  environment:
    DATABASE_URL: postgres://chirograph@postgres/chirograph
    # Not in the URL, where a character such as / would have to be escaped.
    PGPASSWORD: ${POSTGRES_PASSWORD:-chirograph}
    # Reachable only on Compose's own network.
    METRICS_PORT: 9464
    REDIS_URL: redis://redis
    PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8080}
    LOG_ORIGIN: ${LOG_ORIGIN:-}
    RECORDER_DOMAIN: ${RECORDER_DOMAIN:-}
    MEASURER_DOMAIN: ${MEASURER_DOMAIN:-}
    LOG_LEVEL: ${LOG_LEVEL:-}
    TRUST_PROXY: ${TRUST_PROXY:-}
    RATE_LIMIT: ${RATE_LIMIT:-}
    BATCH_SECONDS: ${BATCH_SECONDS:-}
    RETRY_SECONDS: ${RETRY_SECONDS:-}
    UPGRADE_SECONDS: ${UPGRADE_SECONDS:-}
    OTS_CALENDARS: ${OTS_CALENDARS:-}
    BITCOIN_ESPLORA_URL: ${BITCOIN_ESPLORA_URL:-}
    BITCOIN_RPC_URL: ${BITCOIN_RPC_URL:-}
    BITCOIN_NETWORK: ${BITCOIN_NETWORK:-}
    REQUIRE_TOKEN: ${REQUIRE_TOKEN:-}
    INTAKE_THREADS: ${INTAKE_THREADS:-}
    WITNESS_SECONDS: ${WITNESS_SECONDS:-}
    # A path inside the container, such as /data/witnesses.policy.
    WITNESS_POLICY_FILE: ${WITNESS_POLICY_FILE:-}
  volumes:
    - log-key:/data
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 10s
    start_period: 60s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  intake:
    <<: *chirograph
    command: [serve, --no-workers]
    # Loopback only: put a proxy that speaks TLS in front.
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *chirograph
    command: [worker]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: chirograph
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-chirograph}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, chirograph]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds nothing that must survive.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  database:
  # The log's private key, the last checkpoint that it signed, and the journal.
  log-key:
