"""A driver's retry is never applied twice, whatever becomes of the front."""
import time

from bson.int64 import Int64

from harness import FrontTest, new_session, op_msg, wait_until

INCREMENT = {"q": {"_id": 1}, "u": {"$inc": {"v": 1}}}


class Retries(FrontTest):
    def setUp(self):
        super().setUp()
        self.session = new_session()
        for name in ("things", "unlisted"):
            self.db[name].insert_one({"_id": 1, "uid": "a", "v": 0})

    def numbered(self, command, number=1):
        return {**command, "lsid": self.session, "txnNumber": Int64(number)}

    def in_transaction(self, command, **fields):
        return {**self.numbered(command), "autocommit": False, **fields}

    def value(self, name="things"):
        return self.run_raw({"find": name, "filter": {"_id": 1}})["cursor"]["firstBatch"][0]["v"]

    def kill_during_commit(self, command):
        """The server has the commit, and goes through with it after the front has died."""
        self.fail_point(["commitTransaction"], blockConnection=True, blockTimeMS=700)
        self.wire().socket.sendall(op_msg({**command, "$db": command.get("$db", self.name)}))
        wait_until(lambda: self.direct.admin.command("currentOp", **{"command.commitTransaction": 1})["inprog"])
        self.kill_and_start()
        time.sleep(0.8)

    def test_a_retry_gets_the_first_reply_even_from_the_next_front(self):
        for number, name in enumerate(("things", "unlisted")):
            command = self.numbered({"findAndModify": name, "query": {}, "update": {"$inc": {"v": 1}}}, number)
            replies = [self.run_raw(command), self.run_raw(command)]
            self.kill_and_start()
            replies.append(self.run_raw(command))
            self.assertEqual([reply["value"]["v"] for reply in replies], [0, 0, 0])
            self.assertEqual(self.value(name), 1)

    def test_a_retry_waits_for_the_first_attempt_and_an_old_number_is_refused(self):
        self.fail_point(["commitTransaction"], blockConnection=True, blockTimeMS=300)
        wires = [self.wire(), self.wire()]
        for wire in wires:
            wire.socket.sendall(op_msg(self.numbered({"update": "things", "updates": [INCREMENT], "$db": self.name}, 5)))
        self.assertEqual([wire.reply()["nModified"] for wire in wires], [1, 1])
        self.assertEqual(self.run_raw(self.numbered({"update": "things", "updates": [INCREMENT]}, 4))["code"], 225)
        self.assertEqual(self.value(), 1)

    def test_an_update_whose_front_was_killed_is_not_run_again(self):
        command = self.numbered({"update": "things", "updates": [INCREMENT]})
        self.kill_during_commit(command)
        reply = self.run_raw(command)
        self.assertIn("may or may not have been applied", reply["errmsg"])
        self.assertNotIn("errorLabels", reply)
        self.assertEqual(self.value(), 1)

    def test_an_insert_whose_front_was_killed_is_completed(self):
        docs = [{"_id": 2, "uid": "a"}, {"_id": 3, "uid": "a"}, {"_id": 1, "uid": "other"}, {"_id": 4, "uid": "a"}]
        command = self.numbered({"insert": "things", "documents": docs})
        self.kill_during_commit(command)
        reply = self.run_raw(command)
        self.assertEqual((reply["n"], [(error["index"], error["code"]) for error in reply["writeErrors"]]),
                         (2, [(2, 11000)]))
        self.assertEqual(self.run_raw({"count": "things"})["n"], 3)

    def test_a_drop_takes_none_of_the_sessions_numbers(self):
        for _ in range(9):
            self.db.things.insert_one({})
            self.assertEqual(self.run_raw({"drop": "things", "lsid": self.session})["ok"], 1)
        self.assertEqual(self.run_raw(self.numbered({"update": "unlisted", "updates": [INCREMENT]}))["ok"], 1)

    def begin(self):
        command = self.in_transaction({"update": "things", "updates": [INCREMENT]}, startTransaction=True)
        self.assertEqual(self.run_raw(command)["nModified"], 1)
        return self.in_transaction({"commitTransaction": 1, "$db": "admin"})

    def test_a_commit_whose_front_was_killed_is_confirmed(self):
        commit = self.begin()
        self.kill_during_commit(commit)
        self.assertEqual(self.run_raw(commit)["ok"], 1)
        self.assertEqual(self.value(), 1)

    def test_a_commit_that_loses_its_connection_is_not_called_transient(self):
        commit = self.begin()
        self.fail_point(["commitTransaction"], closeConnection=True)
        self.assertEqual(self.run_raw(commit)["errorLabels"], ["RetryableWriteError"])
        self.assertEqual([self.run_raw(commit)["ok"] for _ in range(2)], [1, 1])
        self.assertEqual(self.value(), 1)

    def test_a_transaction_whose_front_was_killed_is_aborted_at_once(self):
        commit = self.begin()
        self.kill_and_start()
        self.assertEqual(self.run_raw(commit)["errorLabels"], ["TransientTransactionError"])
        reply = self.run_raw({"update": "things", "updates": [INCREMENT], "maxTimeMS": 5000})
        self.assertEqual((reply["nModified"], self.value()), (1, 1))
