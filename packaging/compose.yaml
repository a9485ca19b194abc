# docker compose -f packaging/compose.yaml run --rm client
# The daemon needs no GPU, network or capability, and shares only its socket's folder.
name: kiln

services:
  kilnd:
    build: ..
    image: kiln
    command: [--allow-group=10001, --log-format=json]
    init: false # kilnd does that job itself.
    read_only: true
    network_mode: none
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    shm_size: 512m # Sources lie here while they compile.
    stop_grace_period: 490s # Longer than --compile-timeout.
    restart: unless-stopped
    volumes:
      - socket:/run/kiln
      - cache:/var/cache/kiln

  # Stands for your application, which needs the group, the two variables and the socket's volume.
  client:
    image: kiln
    pull_policy: never
    entrypoint: [kiln, compile, softmax, --target=sm_90a]
    user: "1000:1000"
    group_add: ["10001"]
    environment:
      KILN_SOCKET: /run/kiln/kiln.sock
      KILN_DAEMON_USER: "10001"
    volumes:
      - socket:/run/kiln:ro
    healthcheck:
      disable: true
    depends_on:
      kilnd:
        condition: service_healthy

volumes:
  socket:
  cache:
