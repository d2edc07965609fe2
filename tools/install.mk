# Installing, and the source tarball. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
INSTALL ?= install

LIBRARIES := libappshard libappshard-mongoc
COMPLETION = $(DATADIR)/bash-completion/completions/appshard

# $(call pkg_config_file,LIBDIR,INCLUDEDIR)
pkg_config_file = sed -e 's|@LIBDIR@|$(1)|' -e 's|@INCLUDEDIR@|$(2)|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@DRIVER@|$(DRIVER)|' libappshard/appshard.pc.in

.PHONY: install uninstall dist

$(BUILD)/lib/pkgconfig/appshard.pc: libappshard/appshard.pc.in libappshard/include/appshard.h $(SETTINGS_FOLDER)/DRIVER
	@mkdir -p $(@D)
	@$(call pkg_config_file,$(abspath $(BUILD)/lib),$(abspath libappshard/include)) >$@

# The loader finds a library in a system folder only through its cache.
refresh_loader_cache = $(if $(DESTDIR),true,[ "$$(id -u)" -ne 0 ] || ! command -v ldconfig >/dev/null || ldconfig)

install: all
	$(INSTALL) -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL) -m 755 $(BUILD)/bin/appshard '$(DESTDIR)$(BINDIR)'
	$(INSTALL) -m 644 libappshard/include/appshard.h '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL) -m 644 $(STATIC) '$(DESTDIR)$(LIBDIR)'
	set -e; for name in $(LIBRARIES); do \
		$(INSTALL) -m 755 $(BUILD)/lib/$$name.so.$(VERSION) '$(DESTDIR)$(LIBDIR)'; \
		ln -sf $$name.so.$(VERSION) '$(DESTDIR)$(LIBDIR)'/$$name.so.$(SOVERSION); \
		ln -sf $$name.so.$(SOVERSION) '$(DESTDIR)$(LIBDIR)'/$$name.so; \
	done
	$(call pkg_config_file,$(LIBDIR),$(INCLUDEDIR)) >'$(DESTDIR)$(LIBDIR)/pkgconfig/appshard.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/appshard.pc'
	set -e; for page in $(notdir $(wildcard docs/man/*)); do \
		$(INSTALL) -D -m 644 docs/man/$$page '$(DESTDIR)$(DATADIR)'/man/man$${page##*.}/$$page; \
	done
	$(INSTALL) -D -m 644 tools/appshard/completion.bash '$(DESTDIR)$(COMPLETION)'
	@$(refresh_loader_cache)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/appshard' '$(DESTDIR)$(INCLUDEDIR)/appshard.h' '$(DESTDIR)$(COMPLETION)' \
		'$(DESTDIR)$(LIBDIR)/libappshard.a' '$(DESTDIR)$(LIBDIR)/pkgconfig/appshard.pc' \
		$(foreach name,$(LIBRARIES),$(foreach end,so so.$(SOVERSION) so.$(VERSION),'$(DESTDIR)$(LIBDIR)/$(name).$(end)')) \
		$(foreach page,$(notdir $(wildcard docs/man/*)),'$(DESTDIR)$(DATADIR)/man/man$(subst .,,$(suffix $(page)))/$(page)')
	@$(refresh_loader_cache)

DIST_FILES = Makefile README.md shard.ini libappshard demo tools tests docs .ci .clang-format .clang-tidy

dist:
	tar -czf libappshard-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--transform 's|^|libappshard-$(VERSION)/|' $(DIST_FILES)
