# Rebuilds what was built with other settings. Included by the Makefile.
#
# Each setting's last value is kept in a file of its name, on which objects or programs depend.
# The file is written only when the value differs, so the same settings rebuild nothing.

SETTINGS_FOLDER := $(BUILD)/settings
USER_SETTINGS := CC CFLAGS CPPFLAGS WERROR DRIVER LDFLAGS
LINK_SETTINGS := $(SETTINGS_FOLDER)/LDFLAGS
COMPILE_SETTINGS := $(filter-out $(LINK_SETTINGS),$(USER_SETTINGS:%=$(SETTINGS_FOLDER)/%)) \
	$(SETTINGS_FOLDER)/DRIVER_VERSION

# `make CFLAGS=-O3 && sudo make install` must install what was just built. So `make install` takes
# from the last build each setting that neither its command line nor its environment gives.
define inherit_setting
ifneq ($$(and $$(filter undefined default file,$$(origin $(1))),$$(wildcard $(SETTINGS_FOLDER)/$(1))),)
$(1) := $$(shell cat $(SETTINGS_FOLDER)/$(1))
endif
endef
ifeq ($(MAKECMDGOALS),install)
$(foreach name,$(USER_SETTINGS),$(eval $(call inherit_setting,$(name))))
endif

DRIVER_VERSION := $(shell $(PKG_CONFIG) --modversion $(DRIVER) 2>/dev/null)

# $(call rewrite_if_changed,FILE). A file that is absent counts as changed.
define rewrite_if_changed
ifneq ($$(shell cat $(1) 2>/dev/null || echo absent),$$(strip $$($(notdir $(1)))))
.PHONY: $(1)
endif
endef
$(foreach file,$(COMPILE_SETTINGS) $(LINK_SETTINGS),$(eval $(call rewrite_if_changed,$(file))))

$(COMPILE_SETTINGS) $(LINK_SETTINGS): | packages-present
	@mkdir -p $(@D)
	@printf '%s\n' '$(subst ','\'',$(strip $($(@F))))' >$@
