# The image for stacks/agent. It also runs every other stackgen command.
FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY stackgen stackgen
COPY templates templates
COPY stacks stacks
RUN python -m venv /app && /app/bin/pip install --no-cache-dir --constraint constraints.txt .
RUN STACKGEN_TOOLS=/app/tools /app/bin/stackgen tools install deep sign && chmod -R a+rX /app/tools

FROM python:3.13-slim
# GitPython ends a hanging git with ps, tini reaps what git leaves, and ssh needs a user with a name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp stackgen
COPY --from=build /app /app
ENV PATH=/app/bin:$PATH STACKGEN_TOOLS=/app/tools
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "stackgen"]
CMD ["--help"]
