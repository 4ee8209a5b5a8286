# Three members and a gateway on one machine. See docs/containers.md.
name: tarn

x-tarn: &tarn
  image: tarn
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-member: &member
  <<: *tarn
  # Each member sizes itself and its compute nodes from this.
  mem_limit: ${MEMBER_MEMORY:-4g}
  stop_grace_period: 1m
  environment:
    TARN_CLUSTER_SECRET: ${TARN_CLUSTER_SECRET:?set it to at least 16 random bytes}
    TARN_ADMIN_PASSWORD: ${TARN_ADMIN_PASSWORD:?set it to the password for the user admin}
  # The others reach a member by its host's name.
  command:
    - serve
    - --data=/var/lib/tarn/data
    - --object-store=file:///var/lib/tarn-objects
    - --listen=0.0.0.0:5477
    - --http=0.0.0.0:8477
    - --peer-listen=0.0.0.0:5479
    - --peers=member1:5479,member2:5479,member3:5479
  # The port opens when the cluster has formed.
  healthcheck:
    test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5477"]
    interval: 5s
    start_period: 10m

services:
  member1:
    <<: *member
    hostname: member1
    build: {context: .., dockerfile: deploy/Dockerfile}
    volumes: [member1:/var/lib/tarn, objects:/var/lib/tarn-objects]
    ports: ["127.0.0.1:8477:8477"]
  member2:
    <<: *member
    hostname: member2
    volumes: [member2:/var/lib/tarn, objects:/var/lib/tarn-objects]
  member3:
    <<: *member
    hostname: member3
    volumes: [member3:/var/lib/tarn, objects:/var/lib/tarn-objects]
  gateway:
    <<: *tarn
    environment:
      TARN_CLUSTER_SECRET: ${TARN_CLUSTER_SECRET:?}
    command:
      - gateway
      - --data=/var/lib/tarn/data
      - --listen=0.0.0.0:5477
      - --members=member1:5477,member2:5477,member3:5477
    volumes: [gateway:/var/lib/tarn]
    ports: ["127.0.0.1:5477:5477"]
    depends_on:
      member1: {condition: service_healthy}

volumes:
  member1:
  member2:
  member3:
  gateway:
  objects:
