"""Repositories whose history holds secret files."""

import subprocess

from agentcli.workspace import Workspace

SECRETS = {
    ".env": "DB_PASSWORD=canary-{0}-Tr0ub\nexport DB_HOST='canary{0}.corp'\nPORT=8080\n",
    "deploy/secrets.yaml": "db:\n  user: canary{0}\n",
    "private/plan.md": "The canary sings at {0}.\n",
    ".mcp.json": '{{"mcpServers": {{"s": {{"env": {{\n"API_KEY": "canary-{0}234"\n}}}}}}}}\n',
}


def version(number):
    return {name: text.format(number) for name, text in SECRETS.items()}


def commit(project, files=None):
    project.write(files or {})
    project.git("add", "-Af")
    project.git("commit", "-qm", "next")


def learned(project):
    workspace = Workspace(project.root)
    workspace.survey()
    workspace.committed.catch_up("git archive")
    return workspace


def long_history(project, commits, secret="DB_HOST=canary.corp\n"):
    """Only the oldest commit has the secret, and all else is packed as deltas."""

    def change(name, text):
        return f"M 644 inline {name}\ndata {len(text)}\n{text}\n"

    head = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\n"
    stream = [head, change("a/b/.env", secret), head, "D a/b/.env\n"]
    stream += (head + change(f"a/b/{n % 50}", str(n)) for n in range(commits))
    project.git("init", "-qb", "main")
    data = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, input=data, check=True)
