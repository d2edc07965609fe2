# make            build the libraries, the appshard command and the demo
# make demo       run the click log on a throwaway server; CLICKS=6000000 is the full job
# make test       run the tests on throwaway servers
# make server     keep a local server running; make server-stop ends it
# make install    with PREFIX and DESTDIR; also make uninstall and make dist
# docs/development.md has the other targets.

VERSION := $(shell sed -n 's/.*APPSHARD_VERSION "\(.*\)"/\1/p' libappshard/include/appshard.h)
SOVERSION := 1

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
export BUILD

ifndef DRIVER
DRIVER := $(shell $(PKG_CONFIG) --exists mongoc2 2>/dev/null && echo mongoc2 || echo libmongoc-1.0)
endif
export DRIVER

.DEFAULT_GOAL := all
include tools/settings.mk

PACKAGES := $(DRIVER) inih libxxhash
# Expanded late, since `make demo` may have to install them first.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $$(patsubst -I%,-isystem %,$$(filter-out -I/usr/include,$$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))))$(PACKAGE_CFLAGS)
PACKAGE_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -pthread -lm
DRIVER_LIBS = $(shell $(PKG_CONFIG) --libs $(DRIVER)) -pthread

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla $(if $(WERROR),-Werror)
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread $(WARNINGS) -Ilibappshard/include $(PACKAGE_CFLAGS)
# The programs find the library beside themselves, in the build folder and once installed.
RPATH ?= -Wl,-rpath,'$$ORIGIN/../lib'

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

# The library's folders, lowest first. Each may use only those before it; see docs/internals.md.
LAYERS := base layout config plan server catalog read write ddl api admin admin/verify admin/reshard startup analysis
LIBRARY_OBJECTS := $(call objects,$(LAYERS:%=libappshard/%/*.c))
PRELOAD_OBJECTS := $(call objects,libappshard/preload/*.c $(patsubst %,libappshard/base/%.c,arena doc error lock map))
TERMINAL_OBJECTS := $(call objects,tools/terminal/*.c)
INPUT_OBJECTS := $(call objects,tools/input/*.c)
INPUT_LIBS := -lcsv -lyajl -lz -lresolv
COMMAND_OBJECTS := $(call objects,tools/appshard/*.c tools/serve/*.c $(patsubst %,libappshard/base/%.c,arena clock doc encoding error map)) \
	$(INPUT_OBJECTS)
DEMO_OBJECTS := $(call objects,demo/*.c)

SHARED := $(BUILD)/lib/libappshard.so
PRELOAD := $(BUILD)/lib/libappshard-mongoc.so
STATIC := $(BUILD)/lib/libappshard.a
PROBE := $(BUILD)/tools/server-probe
LINK_SHARED = -L$(BUILD)/lib -lappshard $(RPATH) $(DRIVER_LIBS)

.PHONY: all demo server cluster server-stop clean packages-present
.DELETE_ON_ERROR:
.SECONDARY:

all: $(SHARED) $(PRELOAD) $(STATIC) $(BUILD)/lib/pkgconfig/appshard.pc $(BUILD)/bin/appshard $(BUILD)/bin/clicklog

packages-present:
	@$(PKG_CONFIG) --exists $(PACKAGES) || { \
		echo "libmongoc, inih or xxHash is missing. Install them with: tools/install-packages.sh build" >&2; exit 1; }

QUIET = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo "  $(1) $@";))

$(BUILD)/obj/libappshard/%.o: PART_CFLAGS = -Ilibappshard -fPIC -fvisibility=hidden
$(BUILD)/obj/tools/%.o $(BUILD)/obj/demo/%.o: PART_CFLAGS = -Itools
$(BUILD)/obj/tools/input/reader.o $(call objects,tools/appshard/cli.c tools/appshard/verb_serve.c tools/serve/*.c): PART_CFLAGS = -Itools -Ilibappshard
# This file needs a tail call under any CFLAGS; its first comment says why.
$(BUILD)/obj/libappshard/preload/dlopen.o: LAST_CFLAGS = -O2 -foptimize-sibling-calls -fno-sanitize=all

$(BUILD)/obj/%.o: %.c $(COMPILE_SETTINGS) | packages-present
	@mkdir -p $(@D)
	$(call QUIET,CC) $(CC) $(BASE_CFLAGS) $(PART_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP $(LAST_CFLAGS) -c -o $@ $<

$(SHARED).$(VERSION): $(LIBRARY_OBJECTS) libappshard/exports.map $(LINK_SETTINGS)
	@mkdir -p $(@D)
	$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libappshard.so.$(SOVERSION) \
		-Wl,--version-script,libappshard/exports.map -o $@ $(LIBRARY_OBJECTS) $(PACKAGE_LIBS)

# It links the driver itself, which a program may load only later, with a plugin.
$(PRELOAD).$(VERSION): $(PRELOAD_OBJECTS) $(SHARED) libappshard/preload/exports.map $(LINK_SETTINGS)
	$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libappshard-mongoc.so.$(SOVERSION) \
		-Wl,--version-script,libappshard/preload/exports.map -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN' \
		-o $@ $(PRELOAD_OBJECTS) -L$(BUILD)/lib -lappshard $(PACKAGE_LIBS) -ldl

$(BUILD)/lib/%.so: $(BUILD)/lib/%.so.$(VERSION)
	@ln -sf $(<F) $@.$(SOVERSION)
	@ln -sf $(@F).$(SOVERSION) $@

# One object with its hidden names made local, so that they cannot clash with a program's.
$(STATIC): $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) -r -nostdlib $(if $(filter -flto%,$(CFLAGS)),-flinker-output=nolto-rel) -o $(BUILD)/obj/appshard.o $^
	@$(OBJCOPY) --localize-hidden $(BUILD)/obj/appshard.o
	@rm -f $@
	$(call QUIET,AR) $(AR) rcs $@ $(BUILD)/obj/appshard.o

$(BUILD)/bin/appshard: $(COMMAND_OBJECTS) $(TERMINAL_OBJECTS) $(SHARED) $(LINK_SETTINGS)
	@mkdir -p $(@D)
	$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(LINK_SHARED) $(INPUT_LIBS) -lgsasl $(PACKAGE_LIBS) -ldl -lm

$(BUILD)/bin/clicklog: $(DEMO_OBJECTS) $(TERMINAL_OBJECTS) $(SHARED) $(LINK_SETTINGS)
	@mkdir -p $(@D)
	$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(LINK_SHARED)

$(PROBE): $(call objects,tools/server/*.c) $(LINK_SETTINGS)
	@mkdir -p $(@D)
	$(call QUIET,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(DRIVER_LIBS)

# $(call install_and_build,PACKAGE JOBS,TARGETS): installs what is missing, and then builds with every core.
install_and_build = tools/install-packages.sh build $(1) && \
	$(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) $(2)
# The same for a target that starts servers, which takes the probe.
prepare = $(call install_and_build,$(1),$(PROBE) $(2))
WITH_SERVERS := tools/server/with-servers.sh

demo:
	+@$(call prepare,,all)
	@$(if $(APPSHARD_URI),,$(WITH_SERVERS) APPSHARD_URI=replica-set --) $(BUILD)/bin/clicklog $(if $(APPSHARD_URI),,--set-cache) $(CLICKS)

server:
	+@$(call prepare,,all)
	@tools/server/kept-server.sh start

cluster:
	+@$(call prepare,,all)
	@tools/server/kept-server.sh cluster

server-stop:
	@tools/server/kept-server.sh stop

clean: server-stop
	rm -rf $(BUILD)

include tools/install.mk
-include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
