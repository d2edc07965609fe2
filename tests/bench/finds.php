<?php
// For each uid on its input, prints the median milliseconds of some finds, and the rows of one.
declare(strict_types=1);

const FINDS = 25;

$manager = new MongoDB\Driver\Manager($argv[1]);
$options = ['projection' => ['_id' => 0, 'uid' => 1, 'ts' => 1, 'channel' => 1, 'ad_id' => 1]];
while (($line = fgets(STDIN)) !== false) {
    $query = new MongoDB\Driver\Query(['uid' => rtrim($line, "\n")], $options);
    $times = [];
    $rows = [];
    for ($i = 0; $i < FINDS; $i++) {
        $start = hrtime(true);
        $rows = $manager->executeQuery('bench.clicks', $query)->toArray();
        $times[] = (hrtime(true) - $start) / 1e6;
    }
    sort($times);
    printf("%f %d\n", $times[intdiv(FINDS, 2)], count($rows));
}
