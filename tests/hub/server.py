"""A fake Hugging Face Hub on loopback: the subset of the HTTP API that brdemo uses, with the Hub's limits."""

import base64
import hashlib
import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlparse

API_ROUTE = re.compile(r"/api/(model|dataset|space)s/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+))?)?")
FILE_ROUTE = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
LFS_ROUTE = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)\.git/info/lfs/(objects)/(\w+)")

# The default .gitattributes rules that affect brdemo's files. Only datasets have rules for images and video.
DEFAULT_LFS_SUFFIXES = {"model": "bin model safetensors", "space": "bin model safetensors"}
DEFAULT_LFS_SUFFIXES["dataset"] = "bin model safetensors gif jpg png mp4 webm"
MAX_NON_LFS_BYTES = 10 << 20
PLAN_REQUIRED_MESSAGE = (
    "Static Spaces are free for everyone, but hosting Gradio and Docker Spaces on free cpu-basic requires a PRO "
    "subscription."
)


class HttpError(Exception):
    """An HTTP error response."""

    def __init__(self, status, message, code=None):
        self.status, self.message, self.code = status, message, code


@dataclass
class Repository:
    """The state of one repository. `commits` maps each commit hash to its files, oldest first."""

    private: bool
    settings: dict
    commits: dict = field(default_factory=dict)
    titles: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    secrets: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    """LFS objects by SHA-256. Deleting a file does not delete its object."""

    @property
    def files(self):
        return self.commits[self.resolve_revision("main")]

    @property
    def used_storage(self):
        return sum(map(len, self.objects.values()))

    def resolve_revision(self, revision):
        if revision in (None, "main"):
            return list(self.commits)[-1]
        return next((commit for commit in self.commits if commit.startswith(revision)), revision)

    def add_commit(self, files, title="Initial commit"):
        commit = hashlib.sha1(f"{id(self)} {len(self.titles)}".encode()).hexdigest()
        self.commits[commit], self.titles[commit] = files, title
        return commit

    def has_lfs_rule(self, name):
        """Return whether `name` matches an LFS rule that is already committed."""
        lines = self.files.get(".gitattributes", b"").decode().splitlines()
        patterns = [line.split()[0] for line in lines if "filter=lfs" in line]
        return any(fnmatchcase(name if "/" in pattern else PurePosixPath(name).name, pattern) for pattern in patterns)

    def describe_file(self, name, content):
        entry = {"type": "file", "path": name, "size": len(content), "oid": compute_blob_id(content)}
        if (oid := hashlib.sha256(content).hexdigest()) in self.objects:
            entry |= {"oid": oid[:40], "lfs": {"oid": oid, "size": len(content), "pointerSize": 130}}
        return entry


class LocalHub(ThreadingHTTPServer):
    TOKEN, READ_TOKEN = "hf_" + "test" * 8, "hf_" + "read" * 8

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.requests = []
        self.failure = None
        """An HTTP status to return for every request, or "truncate" to drop the body of every weights download."""
        self.has_plan = True
        self.files_per_directory, self.files_per_page, self.space_bytes = 10_000, 1000, 10**9
        self.files_per_commit = 100
        """Simulates the Hub's 60 s commit timeout."""
        self.remaining_commits = float("inf")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self.route_request(
                unquote(urlparse(self.path).path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            )
        except HttpError as error:
            headers = {"X-Error-Message": error.message, "Content-Type": "application/json"}
            if error.code:
                headers["X-Error-Code"] = error.code
            self.send_body({"error": error.message}, error.status, headers)

    do_HEAD = do_POST = do_PUT = do_GET

    def route_request(self, path, body):
        hub, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        hub.requests.append(path)
        if isinstance(hub.failure, int):
            raise HttpError(hub.failure, "injected failure")
        if self.command == "POST" and token != hub.TOKEN and "/paths-info/" not in path:
            if token == hub.READ_TOKEN:
                raise HttpError(403, "You don't have the rights to write under this namespace")
            raise HttpError(401, "Invalid credentials")
        if path == "/api/validate-yaml":
            return self.send_body({})
        if path == "/api/repos/create":
            return self.create_repository(json.loads(body))
        match = API_ROUTE.match(path) or LFS_ROUTE.match(path) or FILE_ROUTE.match(path)
        repo_type, name, *rest = match.groups() if match else (None, None)
        repository = hub.repositories.get((repo_type or "model", name))
        can_read = token in (hub.TOKEN, hub.READ_TOKEN) or self.command == "PUT"  # Upload URLs are presigned.
        if repository is None or (repository.private and not can_read):
            raise HttpError(404 if can_read else 401, "Not found", "RepoNotFound")
        if match.re is LFS_ROUTE:
            return self.send_body(self.handle_lfs(repository, path, rest[1], body))
        commit = repository.resolve_revision(rest[1] if match.re is API_ROUTE else rest[0])
        if commit not in repository.commits:
            raise HttpError(404, "Invalid rev id", "RevisionNotFound")
        if match.re is API_ROUTE and rest[0] == "tree":
            return self.send_tree(repository, commit)
        if match.re is API_ROUTE:
            return self.send_body(self.handle_api_action(rest[0], name, repository, commit, body))
        if (content := repository.commits[commit].get(rest[1])) is None:
            raise HttpError(404, "Not found", "EntryNotFound")
        return self.send_body(content, 200, {"X-Repo-Commit": commit, "ETag": f'"{compute_blob_id(content)}"'})

    def create_repository(self, payload):
        name, repo_type = f"{payload['organization']}/{payload['name']}", payload.get("type", "model")
        if repo_type == "space" and not self.server.has_plan and payload.get("hardware") != "zero-a10g":
            raise HttpError(402, PLAN_REQUIRED_MESSAGE)
        exists = (repo_type, name) in self.server.repositories
        if not exists:
            repository = Repository(bool(payload.get("private") or payload.get("visibility") == "private"), payload)
            rules = "".join(
                f"*.{suffix} filter=lfs diff=lfs merge=lfs -text\n"
                for suffix in DEFAULT_LFS_SUFFIXES[repo_type].split()
            )
            repository.add_commit({".gitattributes": rules.encode()})
            self.server.repositories[repo_type, name] = repository
        prefix = "" if repo_type == "model" else f"{repo_type}s/"
        self.send_body({"url": f"{self.server.url}/{prefix}{name}"}, 409 if exists else 200)

    def send_tree(self, repository, commit):
        url = urlparse(self.path)
        start = int(parse_qs(url.query).get("cursor", [0])[0])
        files, end = list(repository.commits[commit].items()), start + self.server.files_per_page
        link_header = {"Link": f'<{self.server.url}{url.path}?cursor={end}>; rel="next"'} if end < len(files) else {}
        self.send_body([repository.describe_file(*file) for file in files[start:end]], 200, link_header)

    def handle_lfs(self, repository, path, oid, body):
        if self.command == "PUT":
            if hashlib.sha256(body).hexdigest() != oid:
                raise HttpError(400, "The checksum does not match")
            repository.objects[oid] = body
            return {}
        objects = json.loads(body)["objects"]
        missing = [item for item in objects if item["oid"] not in repository.objects]
        required_bytes = repository.used_storage + sum(item["size"] for item in missing)
        if repository.settings.get("type") == "space" and required_bytes > self.server.space_bytes:
            raise HttpError(403, "Repository storage limit reached (Max: 1 GB)")
        for item in missing:
            item["actions"] = {"upload": {"href": self.server.url + path.removesuffix("batch") + item["oid"]}}
        return {"transfer": "basic", "objects": objects}

    def handle_api_action(self, action, name, repository, commit, body):
        match action:
            case "preupload":
                paths = [file["path"] for file in json.loads(body)["files"]]
                modes = {path: "lfs" if repository.has_lfs_rule(path) else "regular" for path in paths}
                return {"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]}
            case "commit":
                header, *operations = map(json.loads, body.splitlines())
                commit = self.apply_commit(repository, operations, header["value"]["summary"])
                return {"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"}
            case "commits":
                metadata = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
                return [metadata | {"id": id_, "title": repository.titles[id_]} for id_ in reversed(repository.commits)]
            case "super-squash":
                files, repository.commits = repository.files, {}
                return {"commitId": repository.add_commit(files, json.loads(body)["message"])}
            case "variables" | "secrets":
                values = getattr(repository, action)
                if body:
                    values[json.loads(body)["key"]] = json.loads(body)["value"]
                return {key: {"value": value} if action == "variables" else {} for key, value in values.items()}
            case "hardware":
                if not self.server.has_plan and json.loads(body)["flavor"] != "zero-a10g":
                    raise HttpError(
                        403, "You must add a payment method to your account to upgrade your space's hardware."
                    )
                repository.settings["hardware"] = json.loads(body)["flavor"]
                return {"stage": "BUILDING", "hardware": {}}
        metadata = {"id": name, "sha": commit, "private": repository.private, "usedStorage": repository.used_storage}
        return metadata | {"siblings": [{"rfilename": file} for file in repository.commits[commit]]}

    def apply_commit(self, repository, operations, title):
        hub, files = self.server, dict(repository.files)
        if len(operations) > hub.files_per_commit:
            raise HttpError(504, "Gateway Time-out")
        if hub.remaining_commits < 1:
            raise HttpError(429, "You have exceeded the rate limit for repository commits.")
        for operation in operations:
            value = operation["value"]
            if operation["key"] == "file":
                content = files[value["path"]] = base64.b64decode(value["content"])
                if b"\0" in content[:8000] or len(content) > MAX_NON_LFS_BYTES:
                    raise HttpError(400, f"Your push was rejected because it contains binary files: {value['path']}")
            elif operation["key"] == "lfsFile":
                if value["oid"] not in repository.objects:
                    raise HttpError(400, "Your push was rejected because an LFS pointer pointed to a missing file.")
                files[value["path"]] = repository.objects[value["oid"]]
            elif files.pop(value["path"], None) is None:
                raise HttpError(404, "A file with this name doesn't exist", "EntryNotFound")
        if max(Counter(PurePosixPath(name).parent for name in files).values()) > hub.files_per_directory:
            raise HttpError(400, "Your push was rejected because it contains too many files per directory.")
        hub.remaining_commits -= 1
        return repository.add_commit(files, title)

    def send_body(self, body, status=200, headers=None):
        is_truncated = self.server.failure == "truncate" and ".safetensors" in self.path
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(b"" if is_truncated else body)

    def log_message(self, *_):
        pass


def compute_blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
