"""A party to the exchange in docs/exchange.md, with the standard library and `cryptography`.

    python3 party.py DOMAIN KEY.pem PORT                      answer proposals
    python3 party.py DOMAIN KEY.pem PORT OTHER TERMS.json     propose those terms to OTHER, as the payer

It files with the service at CHIROGRAPH_URL, and keeps its records and bundles in the folder DOMAIN.
Before real use, guard `call` against private addresses, and fetch each bundle again once it has its block.
"""
import base64, hashlib, json, os, secrets, ssl, sys, threading, time, urllib.request, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

SCHEMA, EXTENSION, TIME = "a2a-agreement-v1.1", "urn:chirograph:agreement:v1", "%Y-%m-%dT%H:%M:%SZ"
CARD, CONDUCT, KEY = (f"/.well-known/{name}" for name in ("agent-card.json", "conduct-record", "agreement-key.json"))
DOMAIN, KEY_FILE, PORT, *ORDER = sys.argv[1:]
SERVER, SANDBOX, TOKEN = os.environ["CHIROGRAPH_URL"], os.getenv("CHIROGRAPH_SANDBOX"), os.getenv("CHIROGRAPH_TOKEN")
RECORDER, FOLDER = urlsplit(SERVER).hostname, Path(DOMAIN)
PRIVATE_KEY = serialization.load_pem_private_key(Path(KEY_FILE).read_bytes(), None)


def decide(payer, terms):
    """This party's own rule. It sells only what it lists, and never with terms that it does not know."""
    return terms == money_terms(payer, DOMAIN, {
        "what": "Translate a manual", "disclosure_url": f"https://{DOMAIN}/terms",
        "currency": "EUR", "amount": "480.00"})


def require(holds, reason):
    if not holds:
        raise ValueError(reason)


# The signed bytes. Python's own JSON writer gives the canonical form.

def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def signed_bytes(record):
    return f"{SCHEMA}\n".encode() + canonical({name: record[name] for name in record if name != "signatures"})


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def sign(record):
    signature = base64.b64encode(PRIVATE_KEY.sign(signed_bytes(record))).decode()
    entries = record["signatures"] + [{"alg": "ed25519", "domain": DOMAIN, "signature": signature}]
    order = [party["domain"] for party in record["parties"]]
    return {**record, "signatures": sorted(entries, key=lambda entry: order.index(entry["domain"]))}


def check_signature(record, entry, party):
    require(entry == {"alg": "ed25519", "domain": party["domain"], "signature": entry["signature"]}, "A bad entry.")
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(party["key"]))
    key.verify(base64.b64decode(entry["signature"], validate=True), signed_bytes(record))


# The documents that a party serves.

class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


# The sandbox is a proxy for *.example, with a certificate authority of its own.
TLS = ssl.create_default_context(cafile=os.environ["NODE_EXTRA_CA_CERTS"] if SANDBOX else None)
OPENER = urllib.request.build_opener(NoRedirects, urllib.request.HTTPSHandler(context=TLS),
                                     urllib.request.ProxyHandler({"https": SANDBOX} if SANDBOX else None))


def call(method, url, body=None, headers={}):
    request = urllib.request.Request(url, body, {"Content-Type": "application/json", **headers}, method=method)
    with OPENER.open(request, timeout=45) as response:
        return response.read(4 << 20)


def on_domain(url, domain):
    parts = urlsplit(url)
    require(parts.scheme == "https" and f".{parts.hostname}".endswith(f".{domain}"), f"{url} is not on {domain}.")
    return url


def read_party(domain, get=lambda url: call("GET", url)):
    card, conduct = (get(on_domain(f"https://{domain}{path}", domain)) for path in (CARD, CONDUCT))
    members = json.loads(card)
    params = next(each["params"] for each in members["capabilities"]["extensions"] if each["uri"] == EXTENSION)
    require(sha256(conduct) == params["conduct_record"]["sha256"], "The conduct record is not the card's.")
    key = json.loads(get(on_domain(params["key_url"], domain)))["public_key_ed25519_b64"]
    return {**params, "domain": domain, "key": key, "card": card, "conduct": conduct}


def interface_of(party):
    """The first interface in its card that speaks A2A 1.0 over JSON-RPC. Patch numbers do not count."""
    usable = [each for each in json.loads(party["card"]).get("supportedInterfaces", [])
              if each.get("protocolBinding") == "JSONRPC" and each.get("protocolVersion", "").split(".")[:2] == ["1", "0"]]
    require(usable, f"{party['domain']} has no JSONRPC interface for A2A 1.0.")
    return usable[0]


ORIGIN = f"https://{DOMAIN}"
RAW_KEY = PRIVATE_KEY.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
DOCUMENTS = {KEY: canonical({"public_key_ed25519_b64": base64.b64encode(RAW_KEY).decode()}),
             CONDUCT: f"{DOMAIN} has no history, and wrote this itself.\n".encode()}
DOCUMENTS[CARD] = canonical({
    "name": DOMAIN, "description": "Signs agreements.", "version": "1", "skills": [],
    "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
    "supportedInterfaces": [{"url": f"{ORIGIN}/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
    "capabilities": {"extensions": [{"uri": EXTENSION, "params": {
        "key_url": ORIGIN + KEY, "recorders": [RECORDER],
        "conduct_record": {"url": ORIGIN + CONDUCT, "sha256": sha256(DOCUMENTS[CONDUCT]), "measured_by_domain": DOMAIN}}}]}})
OWN = read_party(DOMAIN, lambda url: DOCUMENTS[urlsplit(url).path])


# The record.

def money_terms(payer, payee, terms):
    terms = dict(terms)
    if "amount" in terms:  # A record states "480.00" as 48000 with a scale of 2.
        whole, _, fraction = terms.pop("amount").partition(".")
        terms.update(amount_minor_units=int(whole + fraction), minor_unit_scale=len(fraction))
    return {**terms, "consideration": "money", "who_pays_whom": {"from": payer, "to": payee}}


def time_in(seconds):
    return time.strftime(TIME, time.gmtime(time.time() + seconds))


def draft(payer, payee, terms, agreement_id, agreed_at):
    def entry(party, role, other):
        conduct = {name: other["conduct_record"][name] for name in ("url", "sha256", "measured_by_domain")}
        conduct["subject_domain"] = other["domain"]
        if any(f".{conduct['measured_by_domain']}".endswith(f".{each['domain']}") for each in (payer, payee)):
            conduct["self_measured"] = True
        return {"domain": party["domain"], "role": role, "key_url": party["key_url"], "conduct_record": conduct,
                "public_key_ed25519_b64": party["key"], "agent_card": f"https://{party['domain']}{CARD}",
                "agent_card_sha256": sha256(party["card"])}

    return {"schema": SCHEMA, "agreement_id": agreement_id, "agreed_at": agreed_at, "terms": terms, "signatures": [],
            "parties": [entry(payer, "payer", payee), entry(payee, "payee", payer)], "record_paid_by": "neither",
            "recorder": {"domain": RECORDER, "is_a_party": False, "fee": {"basis": "none"}},
            "establishes": ["that both parties signed these same bytes", "that each party pinned a conduct record by its SHA-256"],
            "does_not_establish": ["that either party performed, or that money moved",
                                   "that the terms are lawful, fair or complete, or that they form a contract",
                                   "that the pinned conduct records are accurate",
                                   "that either party is solvent, competent or honest"]}


def as_offer(record, opened_by, file_by, nonce):
    """The recorder files this record by `file_by`, or never."""
    warning = "that this record stands, unless its recorder filed it by the time in offer.file_by"
    return {**record, "offer": {"file_by": file_by, "opened_by": opened_by, "nonce": nonce},
            "does_not_establish": record["does_not_establish"] + [warning]}


def save(path, data):
    with open(f"{path}.part", "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.part", path)


def file_record(text, other):
    headers = {"Prefer": "wait=10", **({"Authorization": f"Bearer {TOKEN}"} if TOKEN else {})}
    address = json.loads(call("POST", f"{SERVER}/agreement", text, headers))["canonical_sha256"]
    for data in (OWN["card"], OWN["conduct"], other["card"], other["conduct"]):
        call("PUT", f"{SERVER}/agreement/{address}/pinned/{sha256(data)}", data, headers)
    path = FOLDER / f"{address}.bundle.json"
    save(path, call("GET", f"{SERVER}/agreement/{address}.bundle.json?pinned=1"))
    print(path, flush=True)


# The two sides.

def rpc(other, method, params):
    interface = interface_of(other)
    tenant = {"tenant": interface["tenant"]} if interface.get("tenant") else {}
    request = canonical({"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, **tenant}})
    headers = {"A2A-Version": "1.0", "A2A-Extensions": EXTENSION}
    answer = json.loads(call("POST", on_domain(interface["url"], other["domain"]), request, headers))
    require("result" in answer, f"{other['domain']} answered with an error: {json.dumps(answer.get('error'))}")
    return answer["result"]


def send(other, offer):
    """The text of the other party's yes. It follows a working task for 45 seconds, and takes no counter-offer."""
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": canonical(offer).decode()}]}
    result = rpc(other, "SendMessage", {"message": message})
    if "message" in result:
        return result["message"]["parts"][0]["text"]
    task, deadline = result["task"], time.monotonic() + 45
    while task["status"]["state"] in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING") and time.monotonic() < deadline:
        time.sleep(1)
        task = rpc(other, "GetTask", {"id": task["id"]})
    if task["status"]["state"] != "TASK_STATE_COMPLETED":
        sys.exit(f"Not signed. The offer can be filed until {offer['offer']['file_by']}: {json.dumps(task['status'])}")
    return (task.get("artifacts") or [task["status"]["message"]])[0]["parts"][0]["text"]


def propose(other, terms):
    require(RECORDER in other["recorders"], f"{other['domain']} does not accept {RECORDER}.")
    path = FOLDER / f"{sha256(canonical([other['domain'], terms]))}.offer.json"
    offer = json.loads(path.read_bytes()) if path.exists() else None
    if not offer or offer["offer"]["file_by"] < time_in(0):
        # An offer that follows a lapsed one keeps its agreement_id, so the recorder files at most one of them.
        agreement_id = offer["agreement_id"] if offer else secrets.token_hex(16)
        record = draft(OWN, other, money_terms(DOMAIN, other["domain"], terms), agreement_id, time_in(0))
        offer = sign(as_offer(record, DOMAIN, time_in(600), secrets.token_hex(16)))
        save(path, canonical(offer))
    record = json.loads(send(other, offer))
    [added] = [entry for entry in record["signatures"] if entry not in offer["signatures"]]
    require(len(record["signatures"]) == 2 and signed_bytes(record) == signed_bytes(offer), "The answer is another record.")
    check_signature(record, added, other)
    file_record(canonical(record), other)
    path.unlink()


def countersign(text, lock=threading.Lock()):
    record = json.loads(text)
    [entry] = record["signatures"]
    other = read_party(entry["domain"])
    check_signature(record, entry, other)
    # It signs only a record that it would have drafted itself, which checks every pin and refuses any extra member.
    expected = draft(other, OWN, record["terms"], str(record["agreement_id"]), str(record["agreed_at"]))
    if "offer" in record:
        file_by = str(record["offer"]["file_by"])
        require(time.strptime(file_by, TIME) and file_by <= time_in(30 * 86400), "The offer must end within 30 days.")
        expected = as_offer(expected, other["domain"], file_by, str(record["offer"]["nonce"]))
    require(text.encode() == canonical({**expected, "signatures": [entry]}), "This is not the record that we would draft.")
    path = FOLDER / f"{sha256(signed_bytes(record))}.agreement.json"
    with lock:
        if not path.exists():
            require("offer" not in record or time_in(0) < file_by, "The offer has lapsed.")
            require(decide(other["domain"], record["terms"]), "We do not sell that.")
            save(path, canonical(sign(record)))
    threading.Thread(target=file_record, args=(path.read_bytes(), other)).start()
    return path.read_bytes().decode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path in DOCUMENTS else 404, DOCUMENTS.get(self.path, b""))

    def do_POST(self):
        request = json.loads(self.rfile.read(min(abs(int(self.headers["Content-Length"])), 2 << 20)))
        message = lambda text: {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "parts": [{"text": text}]}
        try:
            part = request["params"]["message"]["parts"][0]
            result = {"message": message(countersign(part["text"]))}
        except Exception as error:
            state = "TASK_STATE_FAILED" if isinstance(error, OSError) else "TASK_STATE_REJECTED"
            status = {"state": state, "message": message(str(error) or type(error).__name__)}
            result = {"task": {"id": str(uuid.uuid4()), "contextId": str(uuid.uuid4()), "status": status}}
        self.answer(200, canonical({"jsonrpc": "2.0", "id": request["id"], "result": result}))

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


FOLDER.mkdir(exist_ok=True)
server = ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler)
if SANDBOX:
    call("PUT", f"{SANDBOX}/{DOMAIN}", str(server.server_port).encode())
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"{DOMAIN} is listening on port {server.server_port}", flush=True)
if ORDER:
    propose(read_party(ORDER[0]), json.loads(Path(ORDER[1]).read_bytes()))
else:
    threading.Event().wait()
