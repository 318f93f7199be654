AC_INIT([migrate], [0.3.1])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_RANLIB
AC_SUBST([ARFLAGS], [cr])
AC_SYS_LARGEFILE
PKG_PROG_PKG_CONFIG
AC_CHECK_PROGS([LUA], [lua5.4 lua54 lua])
AS_IF([test -z "$LUA"], [AC_MSG_ERROR([the lua5.4 interpreter is needed to compile the scripts in])])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is missing; install libxxhash-dev])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

packages="lua5.4 lua5.4-lpeg jansson"

# MIGRATE_DRIVER(NAME, PKG-CONFIG NAMES, [HEADER], [LIBRARIES THAT HAVE NO PKG-CONFIG NAME])
AC_DEFUN([MIGRATE_DRIVER], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out the $1 driver])], [], [with_$1=yes])
    AS_IF([test "$with_$1" != no], [
        AS_IF([test -n "$2" && ! $PKG_CONFIG --exists $2],
              [AC_MSG_ERROR([the $1 driver needs the libraries $2; install them or give --without-$1])])
        m4_ifval([$3], [AC_CHECK_HEADER([$3], [],
              [AC_MSG_ERROR([the $1 driver needs $3; install it or give --without-$1])], [AC_INCLUDES_DEFAULT])])
        packages="$packages $2"
        LIBS="$LIBS $4"
        AC_DEFINE(m4_toupper([WITH_$1]), [1], [Build the $1 driver.])
    ])
    AM_CONDITIONAL(m4_toupper([WITH_$1]), [test "$with_$1" != no])
])

MIGRATE_DRIVER([postgresql], [libpq])
MIGRATE_DRIVER([mysql], [libmariadb libzstd zlib])
MIGRATE_DRIVER([sqlite], [sqlite3])
MIGRATE_DRIVER([mssql], [], [sybfront.h], [-lsybdb])
MIGRATE_DRIVER([odbc], [odbc])
MIGRATE_DRIVER([files], [snappy libzstd libdeflate zlib liblzma libxxhash], [bzlib.h], [-lbz2])

PKG_CHECK_MODULES([DEPENDENCY], [$packages])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
