services:
  server:
    build: .
    ports:
      - "127.0.0.1:4200:4200"
    volumes:
      - workspace:/workspace
    init: true
    restart: unless-stopped

  scheduler:
    build: .
    command: ["schedule", "/jobs/job.toml"]
    # With the server's loopback and workspace, it finds the dashboard and its password by itself.
    network_mode: service:server
    volumes:
      - workspace:/workspace
      - ./jobs:/jobs
    depends_on:
      server:
        condition: service_healthy
        restart: true
    init: true
    restart: unless-stopped

volumes:
  workspace:
