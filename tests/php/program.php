<?php
// A program that knows only PHP's MongoDB extension. It prints what each of its calls answers.
// The environment names the server in TEST_URI, and the database in TEST_DATABASE.

declare(strict_types=1);

use MongoDB\Driver\{BulkWrite, Command, Cursor, Manager, Query, Session};
use MongoDB\Driver\Exception\BulkWriteException;

$manager = new Manager(getenv('TEST_URI'));
$database = getenv('TEST_DATABASE');
$things = "$database.things";

function show(string $what, mixed $answer): void
{
    echo $what, ': ', json_encode($answer), "\n";
}

function write(callable $fill, ?Session $session = null): array
{
    global $manager, $things;
    $bulk = new BulkWrite();
    $fill($bulk);
    $result = $manager->executeBulkWrite($things, $bulk, $session ? ['session' => $session] : []);
    return [$result->getInsertedCount(), $result->getModifiedCount(), $result->getDeletedCount()];
}

function find(array $filter, array $options = [], ?Session $session = null): array
{
    global $manager, $things;
    $found = $manager->executeQuery($things, new Query($filter, $options), $session ? ['session' => $session] : []);
    $documents = $found->toArray();
    usort($documents, fn ($left, $right) => $left->_id <=> $right->_id);
    return $documents;
}

function watch(string|int $what): Cursor
{
    global $manager, $database;
    $command = ['aggregate' => $what, 'pipeline' => [['$changeStream' => (object) []]], 'cursor' => (object) []];
    return $manager->executeReadCommand($database, new Command($command, ['maxAwaitTimeMS' => 100]));
}

function events(Cursor $stream, int $count): array
{
    $events = [];
    $stream->rewind();
    for ($round = 0; count($events) < $count && $round < 300; $round++, $stream->next()) {
        if ($stream->valid()) {
            $event = $stream->current();
            $events[] = [$event->operationType, $event->ns->coll, $event->documentKey->_id];
        }
    }
    return $events;
}

show('insert', write(function (BulkWrite $bulk): void {
    foreach (range(1, 12) as $id) {
        $bulk->insert(['_id' => $id, 'uid' => "u$id", 'v' => $id % 3]);
    }
}));
show('by uid', find(['uid' => 'u7'], ['projection' => ['v' => 1]]));

try {
    write(fn (BulkWrite $bulk) => $bulk->insert(['_id' => 1, 'uid' => 'u1']));
} catch (BulkWriteException $exception) {
    show('duplicate', $exception->getWriteResult()->getWriteErrors()[0]->getCode());
}

// The extension ends a cursor's session as soon as the cursor's id is 0.
$oneByOne = ['noCursorTimeout' => true, 'batchSize' => 2];
show('in an implicit session', count(find([], $oneByOne)));
$cursor = $manager->executeQuery($things, new Query([], $oneByOne), ['session' => $manager->startSession()]);
show('in a session that only the cursor holds', count($cursor->toArray()));

$ofCollection = watch('things');
$ofDatabase = watch(1);
$session = $manager->startSession();
foreach (['abortTransaction' => 20, 'commitTransaction' => 21] as $end => $id) {
    $session->startTransaction();
    write(fn (BulkWrite $bulk) => $bulk->insert(['_id' => $id, 'uid' => 'new']), $session);
    write(fn (BulkWrite $bulk) => $bulk->update(['uid' => 'u2'], ['$inc' => ['v' => 10]]), $session);
    show('inside', find(['uid' => 'new'], [], $session));
    show('outside', find(['uid' => 'new']));
    $session->$end();
    show("after $end", find(['uid' => ['$in' => ['new', 'u2']]]));
}
show('delete', write(fn (BulkWrite $bulk) => $bulk->delete(['uid' => 'u3'])));
show('watch', events($ofCollection, 3));
show('watch the database', events($ofDatabase, 3));

$sum = ['aggregate' => 'things', 'pipeline' => [['$group' => ['_id' => 0, 'v' => ['$sum' => '$v']]]], 'cursor' => (object) []];
show('sum', $manager->executeReadCommand($database, new Command($sum))->toArray());
$listing = $manager->executeReadCommand($database, new Command(['listCollections' => 1]))->toArray();
show('collections', array_column($listing, 'name'));
