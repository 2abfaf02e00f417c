FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/taskagent UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra mysql --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra mysql --no-editable

FROM python:3.12-slim
# git is for the shell and commit_edits tools, and the fonts are for Chinese, Japanese and Korean labels in charts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 taskagent \
    && install --directory --owner taskagent --group taskagent --mode 700 /data
COPY --from=build /opt/taskagent /opt/taskagent
ENV PATH=/opt/taskagent/bin:$PATH TASKAGENT_HOME=/data PYTHONUNBUFFERED=1
USER taskagent
# Compiles the rules that find credentials, so that no container has to.
RUN python -c "from approvals.scanner import load_rules; load_rules()"
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["taskagent"]
CMD ["serve", "--host", "0.0.0.0"]
