FROM python:3.13.0-slim-bookworm

# LightGBM needs the OpenMP runtime.
RUN apt-get update \
    && apt-get install -y --no-install-recommends "libgomp1=12.2.0-*" \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY flows flows
COPY tasks tasks
RUN pip install --no-cache-dir -c constraints.txt . \
    && useradd --create-home --uid 10001 foldwise \
    && install -d -o foldwise -m 700 /workspace

USER 10001
ENV FOLDWISE_HOME=/workspace
WORKDIR /workspace
EXPOSE 4200
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health', timeout=5)"]
ENTRYPOINT ["foldwise"]
CMD ["dashboard", "--host", "0.0.0.0"]
