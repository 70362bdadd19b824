# PostgreSQL for team memory and, with `--profile bot`, a chat bot that reads it. See docs/team.md.
name: afterword

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: afterword
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Copy deploy/env.example to deploy/.env, and set a password there}
    ports:
      # This server has no TLS, so it listens beyond this machine only if you say where.
      - ${POSTGRES_ADDRESS:-127.0.0.1}:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=afterword]
      interval: 5s
      retries: 12

  bot:
    profiles: [bot]
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      AFTERWORD_TEAM_URL: postgresql://afterword@postgres/afterword
      PGPASSWORD: ${POSTGRES_PASSWORD}
      MEMORY_ID:
      BOT_PLATFORM:
      BOT_ALLOW:
      FEISHU_APP_ID:
      FEISHU_APP_SECRET:
      FEISHU_DOMAIN:
      WECOM_BOT_ID:
      WECOM_BOT_SECRET:
      WECOM_URL:
      AFTERWORD_MODEL_KEY:
      HARNESS_API_KEY:
    volumes:
      - bot:/data
      - type: bind
        source: ${REPOSITORY:-./set-REPOSITORY-in-.env}
        target: /repository
        read_only: true
        bind:
          create_host_path: false

volumes:
  postgres:
  bot:
