// A program that knows only MongoDB's driver: a transaction, a cursor and a change stream.
'use strict';

const assert = require('node:assert/strict');
const { MongoClient } = require('mongodb');

async function main(uri) {
  const client = await MongoClient.connect(uri);
  const clicks = client.db('clicklog').collection('clicks');
  const stream = clicks.watch([{ $match: { 'fullDocument.uid': 'buyer' } }]);
  await stream.tryNext();

  const ts = new Date();
  await Promise.all(Array.from({ length: 500 }, (_, ad) => clicks.insertOne({ uid: `visitor-${ad % 7}`, ts, ad_id: ad })));
  const ads = await clicks.find({}, { sort: { ad_id: 1 }, batchSize: 30 }).map((click) => click.ad_id).toArray();
  assert.deepEqual(ads, [...Array(500).keys()]);

  await client.withSession(async (session) => {
    session.startTransaction();
    await clicks.insertOne({ uid: 'buyer', ts, ad_id: -1 }, { session });
    await session.abortTransaction();
    await session.withTransaction(async () => {
      await clicks.insertOne({ uid: 'buyer', ts, ad_id: 1 }, { session });
      await clicks.updateOne({ uid: 'buyer' }, { $inc: { ad_id: 1 } }, { session });
      assert.equal(await clicks.countDocuments({ uid: 'buyer' }), 0);
    });
  });
  assert.equal((await clicks.findOne({ uid: 'buyer' })).ad_id, 2);
  const event = await stream.next();
  assert.deepEqual([event.operationType, event.ns.coll, event.fullDocument.ad_id], ['insert', 'clicks', 1]);

  await stream.close();
  assert.equal((await clicks.deleteMany({})).deletedCount, 501);
  await client.close();
  console.log('All is as expected.');
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
