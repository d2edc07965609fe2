"""Through the front, a driver gets the answers of one plain collection."""
import datetime
from concurrent.futures import ThreadPoolExecutor

from bson import Int64
from pymongo import ReadPreference, WriteConcern, errors
from pymongo.read_concern import ReadConcern

from harness import FrontTest, new_session, wait_until


class Answers(FrontTest):
    def test_a_transaction_a_cursor_and_a_stream(self):
        things = self.db.things
        things.insert_many([{"_id": i, "uid": i % 9} for i in range(500)])
        with things.watch() as stream, self.client.start_session() as session:
            with session.start_transaction():
                things.update_one({"_id": 1}, {"$set": {"uid": "moved"}}, session=session)
                self.db.unlisted.insert_one({}, session=session)
                self.assertEqual(len(list(things.find(batch_size=7, session=session))), 500)
                self.assertEqual(things.count_documents({"uid": "moved"}), 0)
            self.assertEqual([doc["_id"] for doc in things.find(sort=[("_id", 1)], batch_size=7)], list(range(500)))
            self.assertEqual(next(stream)["documentKey"], {"_id": 1})
        self.assertEqual(self.db.unlisted.count_documents({}), 1)
        self.assertEqual((self.metric("cursors"), self.metric("transactions")), (0, 0))
        self.expect_clean()

    def test_a_cursor_goes_on_through_another_connection_with_or_without_a_session(self):
        for name in ("things", "unlisted"):
            self.db[name].insert_many([{"_id": i} for i in range(300)])
            for session in ({}, {"lsid": new_session()}):
                cursor = self.run_raw({"find": name, "batchSize": 2, **session})["cursor"]
                rest = self.run_raw({"getMore": cursor["id"], "collection": name, **session})["cursor"]
                self.assertEqual((len(rest["nextBatch"]), rest["id"]), (298, 0))

    def test_a_batch_of_more_than_one_command_holds(self):
        for name in ("things", "unlisted"):
            docs = [{"_id": i, "pad": "x" * 1000000} for i in range(40)]
            self.db[name].insert_one({"_id": 30})
            with self.assertRaises(errors.BulkWriteError) as caught:
                self.db[name].insert_many(docs, ordered=False)
            details = caught.exception.details
            self.assertEqual((details["nInserted"], [error["index"] for error in details["writeErrors"]]), (39, [30]))
            self.assertEqual(sum(len(doc.get("pad", "")) for doc in self.db[name].find()), 39000000)

    def test_statistics_are_those_of_one_collection(self):
        results = []
        for name in ("things", "unlisted"):
            self.db[name].create_index("v")
            self.db[name].insert_many([{"_id": i, "ts": datetime.datetime(2026, 1, 1 + i % 3)} for i in range(3000)])
            (stats,) = self.db[name].aggregate([{"$collStats": {"storageStats": {"scale": 1024}, "count": {}}}])
            storage = stats["storageStats"]
            indexes = self.db[name].aggregate([{"$indexStats": {}}, {"$sort": {"name": 1}}])
            self.assertEqual(stats["ns"], f"{self.name}.{name}")
            results.append((stats["count"], storage["size"], storage["avgObjSize"], storage["nindexes"],
                            sorted(storage["indexSizes"]), [(index["name"], index["key"]) for index in indexes]))
        self.assertEqual(results[0], results[1])

    def test_a_snapshot_session_keeps_the_moment_of_its_first_read(self):
        things = self.db.things.with_options(write_concern=WriteConcern(w="majority"))
        things.insert_many([{"v": i, "ts": datetime.datetime(2026, 1, 1 + i % 3)} for i in range(9)])
        distinct = {"distinct": "things", "key": "v", "lsid": new_session()}
        first = self.run_raw({**distinct, "readConcern": {"level": "snapshot"}})
        things.insert_one({"v": 9})
        then = {"lsid": distinct["lsid"], "readConcern": {"level": "snapshot", "atClusterTime": first["atClusterTime"]}}
        self.assertEqual(len(self.run_raw({**distinct, **then})["values"]), 9)
        cursor = self.run_raw({"find": "things", "batchSize": 2, **then})["cursor"]
        rest = self.run_raw({"getMore": cursor["id"], "collection": "things", **then})["cursor"]
        self.assertEqual(len(rest["nextBatch"]), 7)
        with self.client.start_session() as session:
            things.insert_one({"v": 10}, session=session)
            at_snapshot = things.with_options(read_concern=ReadConcern("snapshot"))
            self.assertEqual(len(list(at_snapshot.find(session=session))), 11)

    def test_a_stream_resumes_when_the_front_loses_its_connection(self):
        with self.db.things.watch() as stream:
            self.fail_point(["getMore"], closeConnection=True)
            self.assertIsNone(stream.try_next())
            self.db.things.insert_one({"_id": 1})
            self.assertEqual(next(stream)["documentKey"], {"_id": 1})

    def test_of_two_transactions_that_insert_one_id_only_one_commits(self):
        with self.client.start_session() as first, self.client.start_session() as second:
            first.start_transaction()
            self.db.things.insert_one({"_id": 1, "v": 1}, session=first)
            with self.assertRaises(errors.OperationFailure), second.start_transaction():
                self.db.things.insert_one({"_id": 1, "v": 2}, session=second)
                first.commit_transaction()
            first.commit_transaction()
        self.assertEqual(list(self.db.things.find()), [{"_id": 1, "v": 1}])

    def test_a_transaction_whose_first_statement_was_turned_away_begins_again(self):
        self.db.unlisted.insert_one({})
        self.fail_point(["insert"], errorCode=112, errorLabels=["RetryableError"])
        insert = {"insert": "unlisted", "documents": [{}], "lsid": new_session(), "txnNumber": Int64(1),
                  "autocommit": False, "startTransaction": True}
        self.assertEqual([self.run_raw(insert)["ok"], self.run_raw(insert)["ok"]], [0, 1])

    def test_errors_and_labels_pass_through(self):
        self.db.unlisted.insert_one({})
        self.fail_point(["find"], errorCode=112, errorLabels=["Odd"])
        reply = self.run_raw({"find": "unlisted"})
        self.assertEqual((reply["code"], reply["errorLabels"]), (112, ["Odd"]))
        self.fail_point(["find"], errorCode=10107)
        self.assertEqual(self.run_raw({"find": "unlisted"})["code"], 6)

    def test_an_unacknowledged_write_gets_no_reply(self):
        self.db.things.with_options(write_concern=WriteConcern(w=0)).insert_one({"_id": 1})
        wait_until(lambda: self.db.things.find_one() == {"_id": 1})


class Merging(FrontTest):
    def insert_at_once(self, docs, collection=None):
        def insert(doc):
            try:
                return (self.db.things if collection is None else collection(doc)).insert_one(doc).acknowledged
            except errors.OperationFailure as error:
                return error.code

        self.fail_point(["commitTransaction"], blockConnection=True, blockTimeMS=60)
        with ThreadPoolExecutor(32) as pool:
            return list(pool.map(insert, docs))

    def test_a_rejected_document_changes_nothing_for_the_others(self):
        self.db.create_collection("things", validator={"v": {"$ne": "bad"}})
        self.db.things.insert_one({"_id": "taken"})
        kinds = [({}, True), ({"_id": "taken", "v": 1}, 11000), ({"v": "bad"}, 121), ({}, True)]
        for odd in ([], [({"uid": [1, 2]}, 90004)]):
            cases = (kinds * 4 + odd) * 20
            docs = [{"_id": (len(odd), i), "uid": i, **doc} for i, (doc, _) in enumerate(cases)]
            docs = [{**doc, "_id": str(doc["_id"])} for doc in docs]
            self.assertEqual(self.insert_at_once(docs), [answer for _, answer in cases])
        self.assertEqual(self.db.things.count_documents({}), 1 + 2 * 160)
        self.assertLess(self.metric("merged_batches_total") * 2, self.metric("merged_inserts_total"))
        self.expect_clean()

    def test_of_two_callers_with_one_id_one_succeeds(self):
        self.assertEqual(self.insert_at_once([{"_id": i // 2} for i in range(200)]).count(True), 100)

    def test_each_caller_has_its_own_write_concern(self):
        self.db.things.insert_one({})
        things = [self.db.things, self.db.things.with_options(write_concern=WriteConcern(w="nowhere"))]
        answers = self.insert_at_once([{"_id": i} for i in range(100)], lambda doc: things[doc["_id"] % 2])
        self.assertEqual(answers, [True, 79] * 50)

    def test_a_document_that_waits_for_a_transaction_holds_no_other_up(self):
        self.db.things.insert_one({"uid": "a"})
        with self.client.start_session() as session, ThreadPoolExecutor(9) as pool:
            session.start_transaction()
            self.db.things.insert_one({"_id": "held", "uid": "a"}, session=session)
            self.fail_point(["commitTransaction"], blockConnection=True, blockTimeMS=60)
            calls = [pool.submit(self.db.things.insert_one, {"_id": "held" if i == 4 else i, "uid": "a"})
                     for i in range(100)]
            for call in calls[:4] + calls[5:]:
                call.result(timeout=20)
            self.assertFalse(calls[4].done())
            session.abort_transaction()
            calls[4].result(timeout=20)
        self.assertEqual(self.db.things.count_documents({}), 101)


class ThreeNodes(FrontTest):
    server_variable = "THREE_NODES"

    def test_a_session_reads_its_own_write_from_a_secondary(self):
        for name in ("things", "unlisted"):
            writes = self.db[name].with_options(write_concern=WriteConcern(w=1))
            reads = self.db[name].with_options(read_preference=ReadPreference.SECONDARY)
            with self.client.start_session(causal_consistency=True) as session:
                for i in range(40):
                    writes.insert_one({"_id": i, "uid": "a"}, session=session)
                    self.assertEqual(len(list(reads.find({"uid": "a"}, batch_size=9, session=session))), i + 1)

    def test_no_call_fails_in_a_failover(self):
        def count_up(name):
            for i in range(150):
                self.db[name].insert_one({"uid": "a"})
                self.db[name].update_one({"_id": 0}, {"$inc": {"v": 1}})
                self.assertEqual(self.db[name].find_one({"_id": 0})["v"], i + 1)

        names = ("things", "unlisted")
        for name in names:
            self.db[name].insert_one({"_id": 0, "uid": "a", "v": 0})
        with ThreadPoolExecutor(2) as pool:
            calls = [pool.submit(count_up, name) for name in names]
            wait_until(lambda: self.db.things.find_one({"_id": 0})["v"] > 10)
            self.direct.admin.command("replSetStepDown", 10, secondaryCatchUpPeriodSecs=5)
            for call in calls:
                call.result()
        self.assertEqual([self.db[name].count_documents({}) for name in names], [151, 151])
