services:
  app:  # stands in for your app, and serves the robots.txt that botgate enforces
    image: nginx:alpine
    volumes:
      - ./robots.txt:/usr/share/nginx/html/robots.txt:ro

  botgate:
    build: {context: ../.., dockerfile: examples/sidecar/Dockerfile}
    environment:
      BOTGATE_UPSTREAM: http://app:80
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/botgate"]
    stop_grace_period: 30s
    depends_on: [app]

volumes:
  state:
