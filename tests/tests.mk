# The tests and the checks. Included by the Makefile.

TEST_BIN := $(BUILD)/tests
test_programs = $(patsubst tests/%.c,$(TEST_BIN)/%,$(wildcard $(1)))

UNIT_TESTS := $(call test_programs,tests/unit/*_test.c)
LIVE_TESTS := $(call test_programs,tests/live/*_test.c)
CLUSTER_TESTS := $(call test_programs,tests/cluster/*_test.c)
FAULT_TESTS := $(call test_programs,tests/faults/*_test.c tests/faults/load.c)
DIFFERENTIAL := $(TEST_BIN)/differential
CONCURRENT := $(TEST_BIN)/concurrent
PRELOADED := $(addprefix $(TEST_BIN)/preload/,program program-linked host plugin.so) $(DIFFERENTIAL)-driver
TEST_PROGRAMS := all $(UNIT_TESTS) $(LIVE_TESTS) $(DIFFERENTIAL) $(PRELOADED)

CMOCKA_LIBS = $(shell $(PKG_CONFIG) --libs cmocka)
STEP_OBJECTS := $(call objects,tests/support/json.c tests/support/results.c tests/support/steps.c)
LIBRARY_STEPS := $(BUILD)/obj/tests/support/steps.library.o
DIFFERENTIAL_OBJECTS := $(STEP_OBJECTS) \
	$(call objects,$(filter-out %/main.c,$(wildcard tests/differential/*.c)))
LINK_TEST = -L$(BUILD)/lib -lappshard -Wl,-rpath,$(abspath $(BUILD)/lib) $(DRIVER_LIBS)

$(BUILD)/obj/tests/%.o: PART_CFLAGS = -Itests -Itools -Idemo -Ilibappshard

$(BUILD)/obj/%.library.o: %.c $(COMPILE_SETTINGS) | packages-present
	@mkdir -p $(@D)
	$(call QUIET,CC) $(CC) $(BASE_CFLAGS) $(PART_CFLAGS) -DTHROUGH_LIBRARY $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# $(call link,LIBRARIES)
define link
@mkdir -p $(@D)
$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(1)
endef

$(TEST_BIN)/unit/%: $(BUILD)/obj/tests/unit/%.o $(call objects,tests/support/json.c demo/clicks.c) $(LIBRARY_OBJECTS) $(LINK_SETTINGS)
	$(call link,$(CMOCKA_LIBS) $(PACKAGE_LIBS))

# These link the library's objects, which lets them step its clock and stop it at named points.
$(LIVE_TESTS) $(CLUSTER_TESTS): $(TEST_BIN)/%: $(BUILD)/obj/tests/%.o $(call objects,tests/support/live.c tests/support/migration.c tests/support/rival.c tests/support/work.c demo/clicks.c) $(STEP_OBJECTS) $(LIBRARY_STEPS) $(LIBRARY_OBJECTS) $(LINK_SETTINGS)
	$(call link,$(CMOCKA_LIBS) $(PACKAGE_LIBS))

$(TEST_BIN)/live/schema_histories_test: $(call objects,tests/differential/draw.c)

$(FAULT_TESTS): $(TEST_BIN)/%: $(BUILD)/obj/tests/%.o $(call objects,tests/faults/ledger.c tests/support/live.c tests/support/migration.c tests/support/rival.c demo/clicks.c) \
		$(STEP_OBJECTS) $(LIBRARY_STEPS) $(TERMINAL_OBJECTS) $(LIBRARY_OBJECTS) $(LINK_SETTINGS)
	$(call link,$(CMOCKA_LIBS) $(PACKAGE_LIBS))

$(DIFFERENTIAL): $(BUILD)/obj/tests/differential/main.library.o $(DIFFERENTIAL_OBJECTS) $(LIBRARY_STEPS) $(SHARED) $(LINK_SETTINGS)
	$(call link,$(LINK_TEST))

$(DIFFERENTIAL)-driver: $(BUILD)/obj/tests/differential/main.o $(DIFFERENTIAL_OBJECTS) $(LINK_SETTINGS)
	$(call link,$(DRIVER_LIBS))

$(CONCURRENT): $(call objects,tests/concurrent/*.c tests/support/front_process.c demo/clicks.c) $(STEP_OBJECTS) $(LIBRARY_STEPS) $(SHARED) $(LINK_SETTINGS)
	$(call link,$(LINK_TEST))

$(TEST_BIN)/preload/program: $(call objects,tests/preload/program.c tests/support/json.c) $(LINK_SETTINGS)
	$(call link,$(CMOCKA_LIBS) $(DRIVER_LIBS))

$(TEST_BIN)/preload/program-linked: $(call objects,tests/preload/program.c tests/support/json.c) $(PRELOAD) $(LINK_SETTINGS)
	$(call link,$(CMOCKA_LIBS) -lappshard-mongoc $(LINK_TEST))

$(TEST_BIN)/preload/host: $(call objects,tests/preload/host.c) $(LINK_SETTINGS)
	$(call link,-ldl)

$(BUILD)/obj/tests/preload/plugin.o: PART_CFLAGS = -fPIC
$(TEST_BIN)/preload/plugin.so: $(call objects,tests/preload/plugin.c) $(LINK_SETTINGS)
	$(call link,-shared $(DRIVER_LIBS))

.PHONY: test test-unit test-programs test-faults test-releases test-cluster test-sanitized test-threads threads-programs test-loggers test-differential test-mutants test-secured coverage fuzz bench format
.PHONY: test-concurrent test-write-mutants test-php test-front
.PHONY: library-objects lint lint-format lint-shell lint-scripts lint-layers lint-tidy

# The tests never see a user's server or configuration.
WITH_OWN_SERVERS := env -u APPSHARD_URI -u APPSHARD_CONFIG $(WITH_SERVERS)
TEST_SERVERS := TEST_REPLICA_SET=replica-set TEST_STANDALONE=standalone
WITH_TEST_SERVERS := $(WITH_OWN_SERVERS) $(TEST_SERVERS) --

# A whole suite runs in two lanes, each on servers of its own.
IN_LANES = $(if $(ONLY),,tests/lanes.sh)

test-programs: $(TEST_PROGRAMS) $(PROBE)

# The unit tests are among them, so `make test-sanitized` runs those too.
FOLDERS ?= unit live differential scripts

test:
	+@$(call prepare,test,test-programs)
	@$(IN_LANES) $(WITH_TEST_SERVERS) tests/run.sh '$(ONLY)' $(FOLDERS)

test-unit:
	+@$(call install_and_build,unit,$(UNIT_TESTS))
	@tests/run.sh '$(ONLY)' unit

test-faults:
	+@$(call prepare,test,all $(FAULT_TESTS) $(DIFFERENTIAL))
	@$(IN_LANES) $(WITH_OWN_SERVERS) TEST_THREE_NODES=three-nodes $(TEST_SERVERS) -- tests/run.sh '$(ONLY)' faults

test-front:
	+@$(call prepare,test front,all $(DIFFERENTIAL)-driver)
	@$(WITH_TEST_SERVERS) tests/run.sh '$(ONLY)' front

test-php:
	+@$(call prepare,php,all)
	@$(WITH_TEST_SERVERS) tests/run.sh '$(ONLY)' php

test-releases:
	+@$(call prepare,test,all)
	@$(WITH_TEST_SERVERS) tests/run.sh '$(ONLY)' releases

test-cluster:
	+@$(call prepare,test,all $(CLUSTER_TESTS) $(FAULT_TESTS) $(DIFFERENTIAL))
	@$(WITH_OWN_SERVERS) TEST_CLUSTER=two-mongos-cluster \
		TEST_ARBITER_CLUSTER=arbiter-cluster -- tests/run.sh '$(ONLY)' cluster

# Leaks are checked and counts are written at a full exit, which the command otherwise skips.
FULL_EXIT := -Dquick_exit=exit
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

test-sanitized:
	+@SANITIZED=1 $(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS) $(FULL_EXIT)'

# The counts of an earlier run are removed, since gcov would add to them.
coverage:
	@tools/install-packages.sh coverage
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	+@$(MAKE) --no-print-directory test BUILD=$(BUILD)/coverage CC=gcc CFLAGS='-O0 -g --coverage -fprofile-update=atomic $(FULL_EXIT)'
	@BUILD=$(BUILD)/coverage tests/coverage.sh

# Threads of a pool through the preload library, and the writer's own, under ThreadSanitizer. It cannot
# see the atomics of a driver that was built without it, so accesses inside the driver are left out.
test-threads:
	+@$(MAKE) --no-print-directory threads-programs BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread'

threads-programs:
	+@$(call prepare,test,$(TEST_BIN)/preload/program-linked $(TEST_BIN)/live/writer_test)
	@$(WITH_TEST_SERVERS) env TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 setarch -R sh -c '$(TEST_BIN)/live/writer_test && \
		APPSHARD_CONFIG=tests/preload/shard.ini $(TEST_BIN)/preload/program-linked "threads*"'

FUZZ_SECONDS ?= 600
FUZZERS ?= config import planner wire

$(BUILD)/obj/tests/fuzz/%.o: PART_CFLAGS = -Ilibappshard -Itools
$(TEST_BIN)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(INPUT_OBJECTS) $(call objects,tools/serve/wire.c) \
		$(call objects,$(patsubst %,libappshard/%/*.c,base layout config plan)) $(LINK_SETTINGS)
	$(call link,-fsanitize=fuzzer $(INPUT_LIBS) $(PACKAGE_LIBS))

fuzz:
	+@tools/install-packages.sh build fuzz && $(MAKE) -s -j$(shell nproc) $(FUZZERS:%=fuzz-%) CC=clang WERROR= \
		BUILD=$(BUILD)/fuzz CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link'

fuzz-%: $(TEST_BIN)/fuzz/%
	@tests/fuzz/fuzz.sh $* $(FUZZ_SECONDS)

test-secured:
	+@$(call prepare,test,test-programs)
	@$(WITH_OWN_SERVERS) TEST_REPLICA_SET=secured-replica-set \
		TEST_STANDALONE=secured-standalone -- tests/run.sh '$(ONLY)' live differential secured

MESSAGES ?= 100000

test-loggers:
	+@$(call prepare,test,all)
	@$(WITH_TEST_SERVERS) tests/preload/loggers.sh $(MESSAGES)

CALLS ?= 200000
SEED ?= 1

test-differential:
	+@$(call prepare,test,$(DIFFERENTIAL))
	@$(WITH_TEST_SERVERS) sh -c '$(DIFFERENTIAL) tests/differential/layouts.ini $(CALLS) $(SEED) $$TEST_REPLICA_SET $$TEST_STANDALONE'

test-mutants:
	+@$(call prepare,test,$(DIFFERENTIAL))
	@$(WITH_TEST_SERVERS) tests/differential/mutants.sh

test-concurrent:
	+@$(call prepare,test,all $(CONCURRENT))
	@tests/concurrent/deployments.sh '$(ONLY)' $(SEED)

test-write-mutants:
	+@$(call prepare,test,all $(CONCURRENT))
	@SERVER_TRANSACTION_SECONDS=3 $(WITH_TEST_SERVERS) tests/concurrent/mutants.sh

BENCH_SERVERS := $(patsubst %,BENCH_%=replica-set,BASELINE SHIPPED LOG_ONLY UNTUNED SHIPPED_UNTUNED LOG_ONLY_UNTUNED BY_DAY UID_INDEX TIME_SERIES) \
	BENCH_MONGOS=cluster BENCH_WIDE=standalone

$(TEST_BIN)/bench: $(call objects,tests/bench/*.c tests/support/front_process.c $(patsubst %,demo/%.c,clicks samples store usage)) \
		$(STEP_OBJECTS) $(LIBRARY_STEPS) $(TERMINAL_OBJECTS) $(SHARED) $(LINK_SETTINGS)
	$(call link,$(LINK_TEST) -ldl)

bench:
	+@$(call prepare,php,all $(TEST_BIN)/bench)
	@$(WITH_SERVERS) $(BENCH_SERVERS) -- $(TEST_BIN)/bench $(or $(CLICKS),600000) $(BUILD)/bench '$(ONLY)'

C_SOURCES = $(shell find libappshard demo tools tests -name '*.c')
C_FILES = $(C_SOURCES) $(shell find libappshard demo tools tests -name '*.h')

# Every check runs, even after another has failed.
lint:
	+@$(call install_and_build,test front php lint,library-objects)
	+@$(MAKE) --no-print-directory -k lint-format lint-shell lint-scripts lint-layers lint-tidy

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	shellcheck -x .ci/run $(shell find tools tests -name '*.sh' -o -name '*.bash')

lint-scripts:
	flake8 --max-line-length 125 $(shell find tests -name '*.py')
	find tests -name '*.php' | xargs -n 1 php -l >/dev/null
	"$$(tools/server/find-node-tools.sh)/.bin/eslint" $(shell find tests -name '*.js')

library-objects: $(LIBRARY_OBJECTS) $(PRELOAD_OBJECTS)

lint-layers: library-objects
	tools/check-layers.sh libappshard $(BUILD)/obj/libappshard $(LAYERS)

lint-tidy:
	printf '%s\n' $(C_SOURCES) | xargs -P $(shell nproc) -I FILE clang-tidy --quiet FILE -- \
		$(BASE_CFLAGS) -DTHROUGH_LIBRARY -Ilibappshard -Itools -Itests -Idemo 2>&1 | \
		awk '!/warnings? generated/ { print; failed = 1 } END { exit failed }'

format:
	clang-format -i $(C_FILES)
