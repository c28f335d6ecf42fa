# From the root of the checkout: docker build -f examples/sidecar/Dockerfile -t botgate .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[sidecar,redis,signatures]" \
    && install -d -o 65534 -g 65534 /var/lib/botgate
USER 65534:65534
ENV BOTGATE_STATE_DIR=/var/lib/botgate BOTGATE_LISTEN=0.0.0.0:8080 BOTGATE_ADMIN=0.0.0.0:9090
EXPOSE 8080 9090
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/healthz')"]
ENTRYPOINT ["botgate"]
CMD ["serve"]
