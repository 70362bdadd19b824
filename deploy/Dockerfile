FROM python:3.14-slim

# The clone is mounted from the host, so it has another owner, which git would refuse.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory /repository \
    && useradd --uid 1000 --create-home --home-dir /data afterword

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[team,feishu,wecom]" && rm -rf /source

USER afterword
ENV AFTERWORD_HOME=/data
WORKDIR /repository
CMD ["sh", "-c", "afterword memory link \"${MEMORY_ID:?}\" && exec afterword bot \"${BOT_PLATFORM:?}\" --allow \"$BOT_ALLOW\""]
