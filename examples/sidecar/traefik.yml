# Traefik's dynamic configuration. Start it with:
#
#   traefik --providers.file.filename=traefik.yml \
#     --entrypoints.web.address=127.0.0.1:8080 \
#     --entrypoints.gate.address=127.0.0.1:8082 \
#     --entrypoints.gate.forwardedHeaders.trustedIPs=127.0.0.1 \
#     --entrypoints.open.address=127.0.0.1:8083 --ping.entrypoint=open
#
# ForwardAuth answers 500 when its address is down, so it asks through a failover service.
http:
  routers:
    site:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [botgate]
      service: app
    robots:
      entryPoints: [web]
      rule: Path(`/robots.txt`)
      service: botgate
    gate:
      entryPoints: [gate]
      rule: Path(`/ping`)
      service: botgate-or-open

  middlewares:
    botgate:
      forwardAuth:
        address: http://127.0.0.1:8082/ping
        authResponseHeadersRegex: (?i)^botgate[^a-z0-9]

  services:
    app:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8000"}]
    botgate:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8081"}]
        healthCheck: {path: /robots.txt, interval: 1s, timeout: 900ms}
    open:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8083"}]
    botgate-or-open:
      failover: {service: botgate, fallback: open}
