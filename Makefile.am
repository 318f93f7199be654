AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(DEPENDENCY_CFLAGS:-I%=-isystem %)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra $(WERROR)
LDADD = libmigrate.a $(DEPENDENCY_LIBS) -lm

bin_PROGRAMS = migrate
migrate_SOURCES = src/cli/main.c
nodist_migrate_SOURCES = modules.c

noinst_LIBRARIES = libmigrate.a
libmigrate_a_SOURCES = \
	src/base/buffer.c \
	src/base/buffer.h \
	src/base/clock.c \
	src/base/clock.h \
	src/base/error.c \
	src/base/error.h \
	src/base/memory.c \
	src/base/memory.h \
	src/base/order.c \
	src/base/order.h \
	src/base/utf8.c \
	src/base/utf8.h \
	src/drivers/driver.c \
	src/drivers/driver.h \
	src/drivers/log.c \
	src/drivers/log.h \
	src/drivers/tabbed.c \
	src/drivers/tabbed.h \
	src/engine/ahead.c \
	src/engine/ahead.h \
	src/engine/compare.c \
	src/engine/compare.h \
	src/engine/convert.c \
	src/engine/convert.h \
	src/engine/journal.c \
	src/engine/journal.h \
	src/engine/move.c \
	src/engine/move.h \
	src/engine/netting.c \
	src/engine/netting.h \
	src/engine/sieve.c \
	src/engine/sieve.h \
	src/engine/spill.c \
	src/engine/spill.h \
	src/engine/stream.c \
	src/engine/stream.h \
	src/engine/throttle.c \
	src/engine/throttle.h \
	src/model/batch.c \
	src/model/batch.h \
	src/model/calendar.c \
	src/model/calendar.h \
	src/model/column.h \
	src/model/json.c \
	src/model/json.h \
	src/model/number.c \
	src/model/number.h \
	src/model/text.c \
	src/model/text.h \
	src/model/value.c \
	src/model/value.h \
	src/script/changes.h \
	src/script/comparison.c \
	src/script/connection.c \
	src/script/flow.c \
	src/script/heap.c \
	src/script/heap.h \
	src/script/hook.c \
	src/script/log.c \
	src/script/netting.c \
	src/script/pass.c \
	src/script/private.h \
	src/script/script.h \
	src/script/sieve.c \
	src/script/state.c \
	src/script/system.c \
	src/script/threads.c

if WITH_POSTGRESQL
include src/drivers/postgresql/sources.am
endif

if WITH_MYSQL
include src/drivers/mysql/sources.am
endif

if WITH_SQLITE
include src/drivers/sqlite/sources.am
endif

if WITH_MSSQL
include src/drivers/mssql/sources.am
endif

if WITH_ODBC
include src/drivers/odbc/sources.am
endif

if WITH_FILES
include src/drivers/files/sources.am
endif

# Every script is compiled in. The directories are prerequisites so that removing a script is noticed.
lua_sources = $(sort $(shell find $(srcdir)/lua $(srcdir)/dialects -name '*.lua'))
modules.c: $(srcdir)/src/script/embed.lua $(lua_sources) $(sort $(dir $(lua_sources)))
	$(AM_V_GEN)$(LUA) $(srcdir)/src/script/embed.lua $(srcdir) $(lua_sources) >$@.new && mv $@.new $@

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
nodist_man1_MANS = migrate.1
bashcompletion_DATA = completions/migrate
zshcompletion_DATA = completions/_migrate

reference = $(AM_V_GEN)$(MKDIR_P) $(@D) && ./migrate reference $(1) >$@.new && mv $@.new $@
migrate.1: migrate$(EXEEXT)
	$(call reference,man)
completions/migrate: migrate$(EXEEXT)
	$(call reference,bash)
completions/_migrate: migrate$(EXEEXT)
	$(call reference,zsh)

# Laid out as in the source, so that the links between the pages hold.
manual = $(patsubst $(srcdir)/%,%,$(shell find $(addprefix $(srcdir)/,README.md NEWS docs migrations) -type f))
install-data-local:
	for file in $(manual); do \
	    $(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname $$file)" && \
	    $(INSTALL_DATA) $(srcdir)/$$file "$(DESTDIR)$(docdir)/$$file" || exit; \
	done
uninstall-local:
	rm -f $(patsubst %,"$(DESTDIR)$(docdir)/%",$(manual))

CLEANFILES = modules.c $(nodist_man1_MANS) $(bashcompletion_DATA) $(zshcompletion_DATA)
EXTRA_DIST = .clang-format .clang-tidy .flake8 .luacheckrc dev docs dialects lua migrations src/script/embed.lua tests

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -r {} + -o -name .pytest_cache -prune -exec rm -r {} +

include tests/unit/tests.am

.PHONY: docs
docs: migrate$(EXEEXT)
	./migrate reference commands >$(srcdir)/docs/commands.md
	./migrate reference types >$(srcdir)/docs/types.md
