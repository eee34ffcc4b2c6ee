"""Recognises calls that do IO, and the clients made for it. The patterns match origins: see `trace`."""

import ast
import re

from dagcue.advisor.lint.trace import Step, Trace

_HTTP_METHODS = "get|post|put|patch|delete|head|options|request|stream|send"
_HOOK = r"[\w.]*(?:airflow|hooks?)\b[\w.]*\.\w+Hook"
_HTTP_CLIENT = (
    r"requests\.(?:sessions\.)?[sS]ession|httpx\.(?:Async)?Client|aiohttp\.ClientSession"
    r"|urllib3\.(?:Pool|Proxy)Manager|http\.client\.HTTPS?Connection"
)
_AWS_SESSION = r"boto3\.(?:session\.)?Session"
_SERVICE_CLIENT = (
    rf"(?:boto3|{_AWS_SESSION}\(\))\.(?:client|resource)"
    r"|(?:google\.cloud|azure|slack_sdk|slack|databricks\.sdk|hvac|docker)\.[\w.]*Client"
    r"(?:\.from_(?:connection_string|service_account_\w+))?|docker\.from_env"
    r"|redis\.(?:(?:Strict)?Redis(?:\.from_url)?|from_url)|pymongo\.MongoClient|elasticsearch\.Elasticsearch"
    r"|paramiko\.SSHClient|(?:confluent_)?kafka\.\w*(?:Producer|Consumer)|minio\.Minio|openai\.OpenAI"
    r"|s3fs\.S3FileSystem|gcsfs\.GCSFileSystem|kubernetes\.client\.\w+Api"
)
_DATABASE_CLIENT = (
    r"sqlalchemy\.(?:engine\.)?create_engine|sqlalchemy\.orm\.(?:Session|sessionmaker\(\))"
    r"|airflow\.settings\.Session"
)
_DRIVERS = (
    r"psycopg2?|pymysql|MySQLdb|mysql\.connector|sqlite3|duckdb|pyodbc|pymssql|cx_Oracle|oracledb|asyncpg"
    r"|snowflake\.connector|redshift_connector|trino\.dbapi|prestodb\.dbapi|databricks\.sql|pyhive\.\w+"
)
# Matches any method of a client but those that only configure it or return another lazy object.
_IO_METHOD = (
    r"(?!close\b|get_paginator|get_waiter|bucket\b|dataset\b|set_|load_system|\w+_path\b|log\b)[a-z]\w*"
)
_PATH = (
    r"(?:pathlib\.\w*Path|airflow\.[\w.]*ObjectStoragePath)"
    r"(?:\(\)|\[\]|\.(?:parents?|resolve|absolute|joinpath|with_\w+|expanduser|home|cwd))+"
)
READS_PATH = rf"{_PATH}\.(?:read_text|read_bytes)"
OPENS_FILE = rf"open|(?:io|codecs|gzip|bz2|lzma|fsspec|smart_open|tarfile)\.open|{_PATH}\.open"

_KINDS = {
    "variable": r"(?:airflow\b[\w.]*\.)?Variable\.(?:get|set|setdefault|update|delete)",
    "connection": (
        rf"(?:{_HOOK}|BaseHook)(?:\(\))?\.get_(?:connections?|hook)"
        r"|airflow\b[\w.]*\.Connection\.(?:get|get_connection_from_secrets)"
    ),
    "hook": rf"{_HOOK}\(\)\.{_IO_METHOD}",
    "http": (
        rf"(?:requests|httpx|urllib3|(?:{_HTTP_CLIENT})\(\))\.(?:{_HTTP_METHODS})"
        r"|urllib\.request\.(?:urlopen|urlretrieve)"
    ),
    "database": (
        rf"(?:{_DRIVERS})\.connect|(?:{_DATABASE_CLIENT})\(\)\.(?:connect|begin|execute|query|scalars?)"
        r"|pandas\.read_(?:sql\w*|gbq)|polars\.read_database\w*|airflow\.utils\.(?:session|db)\.create_session"
        r"|airflow\.models\.[\w.]*(?:DagRun\.find|XCom\.get_\w+|DagModel\.get_\w+)"
    ),
    "network": (
        rf"(?:{_SERVICE_CLIENT})\(\)\.{_IO_METHOD}|boto3\.resource\(\)\..*\.(?:all|filter|get|scan|get_item)"
        r"|google\.cloud\.storage\.Client\(\)\.bucket\(\)\.(?:list_blobs|get_blob|blob\(\)\.[a-z]\w*)"
        r"|socket\.(?:create_connection|gethostbyname|getaddrinfo|socket\(\)\.connect)"
        r"|smtplib\.SMTP\w*|ftplib\.FTP\w*|awswrangler\.\w+\.(?:read|list)_\w+"
    ),
    "file": (
        rf"{OPENS_FILE}|{READS_PATH}|{_PATH}\.(?:write_\w+|r?glob|iterdir|mkdir|touch|unlink)"
        r"|os\.(?:listdir|scandir|walk|makedirs|mkdir|remove|unlink|rename)|glob\.i?glob"
        r"|shutil\.(?:copy\w*|move|rmtree)|zipfile\.ZipFile|configparser\.\w*ConfigParser\(\)\.read"
        r"|tempfile\.(?:mk[ds]temp|NamedTemporaryFile|TemporaryDirectory)"
        r"|(?:pandas|polars)\.read_\w+|numpy\.(?:load|loadtxt|genfromtxt)|(?:joblib|torch)\.load"
    ),
    "sleep": r"time\.sleep",
    "subprocess": (
        r"subprocess\.(?:run|call|check_call|check_output|Popen|getoutput|getstatusoutput)|os\.(?:system|popen)"
    ),
}
_IO = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_CLIENT = re.compile(
    rf"{_HOOK}|{_HTTP_CLIENT}|{_AWS_SESSION}|{_SERVICE_CLIENT}|{_DATABASE_CLIENT}"
    r"|pyspark\.sql\.SparkSession\.builder.*\.getOrCreate"
)


def io_kind(step: Step, trace: Trace) -> str | None:
    """Returns the kind of IO that a call does, such as `http` or `file`, or None if it does none."""
    found = _IO.fullmatch(step.name)
    return found.lastgroup if found and not _stays_in_memory(step.node, trace) else None


def _stays_in_memory(call: ast.expr, trace: Trace) -> bool:
    """Returns whether the call's first argument is `":memory:"` or an in-memory buffer."""
    first = trace.value(call.args[0] if isinstance(call, ast.Call) and call.args else None)
    is_memory = isinstance(first.node, ast.Constant) and first.node.value == ":memory:"
    return is_memory or first.origin in ("io.BytesIO()", "io.StringIO()")


def is_client(name: str) -> bool:
    """Returns whether calling the name builds a hook, session, engine or service client."""
    return bool(_CLIENT.fullmatch(name))
