"""Who may use the front, what it does with bad input and past its limits, and how it stops."""
import base64
import os
import resource
import signal
import stat
import struct
import subprocess
import urllib.parse

import bson
from bson.int64 import Int64
from pymongo import errors

from harness import LAYOUT, FrontTest, message, new_session, op_msg, wait_until

PING = {"ping": 1, "$db": "admin"}


def sequence(name, *docs):
    payload = name.encode() + b"\0" + b"".join(bson.encode(doc) for doc in docs)
    return b"\1" + struct.pack("<i", 4 + len(payload)) + payload


def nested(depth):
    doc = b"\5\0\0\0\0"
    for _ in range(depth):
        doc = struct.pack("<i", len(doc) + 8) + b"\3a\0" + doc + b"\0"
    return doc


class Messages(FrontTest):
    def test_a_sequence_may_come_first_and_a_checksum_last(self):
        whole = op_msg({"insert": "things", "$db": self.name}, 1, sequence("documents", {"_id": 1}, {"_id": 2}))
        self.assertEqual(self.wire().exchange(message(whole[16:] + b"\0\0\0\0"))["n"], 2)

    def test_a_bad_message_gets_its_cause_and_the_connection_goes_on(self):
        wire = self.wire()
        for data, words in (
            (message(b"\0\0\0\0\0" + nested(20000)), "256 levels"),
            (message(b"\0\0\0\0\0\x0c\0\0\0\x02a\0\xff\0\0\0\0"), "not valid BSON"),
            (message(b"\0\0\0\0\0\xff\0\0\0\0"), "cut short"),
            (message(b"", 2012), "neither OP_MSG"),
            (op_msg(PING, 4), "flag"),
            (op_msg({"ping": 1}), "$db"),
            (op_msg({**PING, "sessionId": 1}), "sessionId"),
            (op_msg({**PING, "lsid": {"id": 5}}), "UUID"),
            (op_msg({"insert": "things", "documents": [], "$db": "a"}, 0, sequence("documents", {})), "name of its own"),
        ):
            self.assertIn(words, wire.exchange(data)["errmsg"])
        self.assertEqual(wire.exchange(op_msg(PING))["ok"], 1)

    def test_a_message_that_is_too_long_is_refused_at_its_header(self):
        reply = self.wire().exchange(struct.pack("<iiii", 48000001, 1, 0, 2013))
        self.assertIn("48000000 bytes in a message", reply["errmsg"])


class Limits(FrontTest):
    def test_a_connection_too_many_is_told_and_the_others_go_on(self):
        self.kill_and_start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (278, 278)))
        self.client.close()
        wires = [self.wire() for _ in range(51)]
        self.assertIn("limit of 50 connections", wires[-1].exchange(op_msg(PING))["errmsg"])
        self.assertEqual(wires[0].exchange(op_msg(PING))["ok"], 1)
        wires[0].socket.close()
        wait_until(lambda: self.run_raw(PING)["ok"] == 1)

    def test_one_client_cannot_take_all_cursors_or_transactions(self):
        self.db.things.insert_many([{"uid": "a"} for _ in range(3)])
        wire = self.wire()
        find = {"find": "things", "filter": {"uid": "a"}, "projection": {"uid": 1}, "batchSize": 1, "$db": self.name}
        replies = [wire.exchange(op_msg(find)) for _ in range(5001)]
        self.assertIn("5000 open cursors for one connection", replies[-1]["errmsg"])
        begin = {**find, "batchSize": 9, "txnNumber": Int64(1), "autocommit": False, "startTransaction": True}
        replies = [wire.exchange(op_msg({**begin, "lsid": new_session()})) for _ in range(501)]
        self.assertEqual([reply["ok"] for reply in replies[-2:]], [1, 0])
        with self.client.start_session() as session, session.start_transaction():
            self.assertEqual(len(list(self.db.things.find(batch_size=2, session=session))), 3)
        self.stop(self.front)
        self.assertEqual(self.direct.admin.command("serverStatus")["transactions"]["currentOpen"], 0)

    def test_clients_that_stall_hold_nobody_up(self):
        self.db.things.insert_many([{"pad": "x" * 1000000} for _ in range(15)])
        for _ in range(200):
            self.wire().socket.sendall(struct.pack("<iiii", 47000000, 1, 0, 2013))
        deaf = self.wire()
        deaf.socket.sendall(op_msg({"find": "things", "$db": self.name}))
        self.db.things.insert_one({"pad": "x" * 10000000})
        self.assertEqual(self.db.things.count_documents({}), 16)


class Running(FrontTest):
    def test_the_default_socket_is_its_owners_alone_and_outlasts_a_kill(self):
        path = os.path.join(self.folder, "appshard.sock")
        first, uri = self.launch()
        self.assertEqual(stat.S_IMODE(os.stat(path).st_mode), 0o600)
        second = subprocess.run(self.command_line("serve"), cwd=self.folder, capture_output=True, text=True)
        self.assertIn("Address already in use", second.stderr)
        first.kill()
        first.communicate()
        third, _ = self.launch()
        self.connect(uri)[self.name].things.insert_one({})
        self.stop(third)
        self.assertFalse(os.path.exists(path))

    def test_no_other_address_is_taken(self):
        refused = subprocess.run(self.command_line("serve", "--port", "0.0.0.0:1"), capture_output=True, text=True)
        self.assertEqual(refused.returncode, 2)
        self.assertIn("only on 127.0.0.1", refused.stderr)

    def test_a_stop_lets_a_running_call_end(self):
        self.db.things.insert_one({"uid": "a"})
        self.fail_point(["commitTransaction"], blockConnection=True, blockTimeMS=500)
        wire = self.wire()
        wire.socket.sendall(op_msg({"insert": "things", "documents": [{"uid": "a"}], "$db": self.name}))
        wait_until(lambda: self.direct.admin.command("currentOp", **{"command.commitTransaction": 1})["inprog"])
        self.stop(self.front)
        self.assertEqual(wire.reply()["n"], 1)

    def test_a_reload_takes_a_good_file_and_keeps_open_cursors(self):
        self.db.things.insert_many([{} for _ in range(9)])
        cursor = self.db.things.find(batch_size=2)
        next(cursor)
        self.configure(LAYOUT + "[collection others]\nnamespace = {database}.others\nkey = uid\nbuckets = 2\n")
        self.front.send_signal(signal.SIGHUP)
        self.assertIn("read again", self.front.stderr.readline())
        self.configure("[collection things]\nbuckets = many\n")
        self.front.send_signal(signal.SIGHUP)
        self.assertIn("stays in use", self.front.stderr.readline())
        self.assertEqual(len(list(cursor)), 8)
        self.db.others.insert_one({"uid": "a"})
        self.assertIn("others_001", self.direct[self.name].list_collection_names())
        self.assertEqual(self.metric("failed_reloads_total"), 1)
        self.assertIn(f'appshard_calls_total{{namespace="{self.name}.others",counter="inserted"}} 1', self.scrape())


class Login(FrontTest):
    server_variable = "SECURED"

    def password(self):
        return urllib.parse.urlsplit(self.server_uri).password

    def test_a_port_needs_the_user_and_the_password(self):
        with self.assertRaises(errors.OperationFailure) as caught:
            self.db.things.insert_one({"pad": "x" * 1000000})
        self.assertEqual(caught.exception.code, 13)
        self.assertEqual(self.run_raw({"find": "things"})["code"], 13)
        self.assertEqual(self.run_raw({"saslContinue": 1, "conversationId": 1, "payload": b""})["code"], 18)
        for user, password, mechanism in (("admin", "wrong", "SCRAM-SHA-256"), ("other", self.password(), "SCRAM-SHA-256"),
                                          ("admin", self.password(), "SCRAM-SHA-1")):
            with self.assertRaises(errors.OperationFailure) as caught:
                self.connect(self.uri, username=user, password=password, authMechanism=mechanism).admin.command("ping")
            self.assertEqual(caught.exception.code, 18)
        things = self.connect(self.uri, username="admin", password=self.password())[self.name].things
        things.insert_one({"_id": 1})
        self.assertEqual(list(things.find()), [{"_id": 1}])
        self.assertIn("401 Unauthorized", self.scrape())
        credentials = base64.b64encode(f"admin:{self.password()}".encode()).decode()
        self.assertIn("200 OK", self.scrape(f"Authorization: Basic {credentials}\r\n"))
        self.assertNotIn(self.password(), self.uri + self.stop(self.front))

    def test_the_socket_needs_none_and_a_logout_stays_with_the_front(self):
        client = self.connect(self.launch()[1])
        client.admin.command("logout")
        client[self.name].things.insert_one({})

    def test_a_password_that_mongodb_no_longer_takes_lets_nobody_in(self):
        self.direct.admin.command("createUser", self.name, pwd="first", roles=["root"])
        self.server_uri = self.server_uri.replace(f"admin:{self.password()}", f"{self.name}:first")
        self.kill_and_start()
        self.direct.admin.command("updateUser", self.name, pwd="second")
        with self.assertRaises(errors.OperationFailure):
            self.connect(self.uri, username=self.name, password="first").admin.command("ping")
