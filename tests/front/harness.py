"""Starts fronts for a test, and speaks the wire protocol by hand."""
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
import uuid

import bson
import pymongo

LAYOUT = """
[collection things]
namespace = {database}.things
time_field = ts
period = day
[query things.by_uid]
key = uid
buckets = 4
fields = uid, v
"""
OP_MSG = 2013


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def new_session():
    return {"id": bson.Binary(uuid.uuid4().bytes, 4)}


def message(payload, opcode=OP_MSG):
    return struct.pack("<iiii", 16 + len(payload), 7, 0, opcode) + payload


def op_msg(command, flags=0, sections=b""):
    return message(struct.pack("<I", flags) + sections + b"\0" + bson.encode(command))


class Wire:
    """One connection, without a driver."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)

    def receive(self, count):
        data = b""
        while len(data) < count:
            part = self.socket.recv(count - len(data))
            if not part:
                raise EOFError
            data += part
        return data

    def reply(self):
        (length,) = struct.unpack("<i", self.receive(4))
        return bson.decode(self.receive(length - 4)[17:])

    def exchange(self, data):
        self.socket.sendall(data)
        return self.reply()


class FrontTest(unittest.TestCase):
    """Each test has a database, a shard.ini and a front of its own."""

    server_variable = "TEST_REPLICA_SET"

    def setUp(self):
        self.server_uri = os.environ[self.server_variable]
        self.name = "front_" + uuid.uuid4().hex[:8]
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.config = os.path.join(self.folder, "shard.ini")
        self.configure(LAYOUT)
        self.direct = self.connect(self.server_uri)
        self.addCleanup(self.direct.drop_database, self.name)
        self.port = 0
        self.start()
        self.client = self.connect(self.uri)
        self.db = self.client[self.name]

    def connect(self, uri, **options):
        client = pymongo.MongoClient(uri, **options)
        self.addCleanup(client.close)
        return client

    def configure(self, layout):
        with open(self.config, "w") as file:
            file.write(layout.format(database=self.name))

    def command_line(self, *words):
        return ["appshard", "--config", self.config, "--uri", self.server_uri, *words]

    def launch(self, *options, **settings):
        process = subprocess.Popen(self.command_line("serve", *options), stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, text=True, cwd=self.folder, **settings)
        self.addCleanup(self.stop, process)
        return process, process.stdout.readline().strip()

    def start(self, **settings):
        self.front, self.uri = self.launch("--port", str(self.port), **settings)
        self.port = int(self.uri.rsplit(":", 1)[1])

    def stop(self, process):
        """A front that was not killed must end well, which under a sanitizer also means without a leak."""
        if process.returncode is None:
            process.send_signal(signal.SIGTERM)
            _, errors = process.communicate(timeout=60)
            self.assertEqual(process.returncode, 0, errors)
            return errors

    def kill_and_start(self, **settings):
        self.front.kill()
        self.front.communicate()
        self.start(**settings)

    def wire(self):
        wire = Wire(self.port)
        self.addCleanup(wire.socket.close)
        return wire

    def run_raw(self, command):
        return self.wire().exchange(op_msg({**command, "$db": command.get("$db", self.name)}))

    def scrape(self, header=""):
        wire = self.wire()
        wire.socket.sendall(f"GET /metrics HTTP/1.1\r\nHost: front\r\n{header}\r\n".encode())
        return wire.socket.makefile().read()

    def metric(self, name):
        lines = self.scrape().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"appshard_front_{name} "))

    def fail_point(self, commands, times=1, **data):
        self.addCleanup(self.direct.admin.command, "configureFailPoint", "failCommand", mode="off")
        self.direct.admin.command("configureFailPoint", "failCommand", mode={"times": times},
                                  data={"failCommands": commands, "appName": "appshard", **data})

    def expect_clean(self):
        verified = subprocess.run(self.command_line("verify", "things"), capture_output=True, text=True)
        self.assertEqual(verified.returncode, 0, verified.stdout + verified.stderr)
