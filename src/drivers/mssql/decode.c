/* From db-lib's structures to values. dbconvert is of no use here: it drops offsets and rounds money. */
#include "drivers/mssql/private.h"
#include "model/calendar.h"
#include "model/number.h"

#include <stdlib.h>

__extension__ typedef unsigned __int128 magnitude;

void mssql_swap_guid(char out[16], const char in[16])
{
    /* FreeTDS holds the first three groups as integers of the machine. */
    struct {
        uint32_t first;
        uint16_t second, third;
        char rest[8];
    } guid;
    memcpy(&guid, in, sizeof guid);
    guid.first = htobe32(guid.first);
    guid.second = htobe16(guid.second);
    guid.third = htobe16(guid.third);
    memcpy(out, &guid, sizeof guid);
}

static value scaled(bool negative, magnitude units, size_t scale, char *scratch)
{
    const uint64_t chunk = UINT64_C(10000000000000000000);
    char digits[NUMBER_TEXT_MAX], *end = digits, *out = scratch;
    if (units <= UINT64_MAX)
        end = number_write_unsigned(end, (uint64_t)units);
    else
        end = number_write_padded(number_write_unsigned(end, (uint64_t)(units / chunk)),
                                  (uint64_t)(units % chunk), 19);
    size_t count = (size_t)(end - digits), whole = count > scale ? count - scale : 0;
    if (negative && units)
        *out++ = '-';
    out = whole ? mempcpy(out, digits, whole) : mempcpy(out, "0", 1);
    if (scale) {
        *out++ = '.';
        memset(out, '0', scale);
        out += scale;
        memcpy(out - (count - whole), digits + whole, count - whole);
    }
    return value_of_bytes(VALUE_DECIMAL, scratch, (size_t)(out - scratch));
}

static value money(int64_t units, char *scratch)
{
    return scaled(units < 0, units < 0 ? -(uint64_t)units : (uint64_t)units, MSSQL_MONEY_SCALE, scratch);
}

/* A sign, then the fewest bytes that hold `precision` digits, high byte first. */
static bool numeric(const DBNUMERIC *number, char *scratch, value *cell)
{
    if (number->precision > 38 || number->scale > 38)
        return false;
    magnitude units = 0;
    for (int i = 0, size = number->precision * 3322 / 8000 + 1; i < size; i++)
        units = units << 8 | number->array[1 + i];
    *cell = scaled(number->array[0], units, number->scale, scratch);
    return true;
}

static value datetime(int64_t days, int64_t micros)
{
    return value_of_integer(VALUE_DATETIME, (days + MSSQL_EPOCH_DAYS) * MICROS_PER_DAY + micros);
}

/* A datetimeoffset is held in UTC, and shown in its zone. */
static value with_offset(value moment, int minutes, char *scratch)
{
    moment.integer += MICROS_PER_SECOND * 60 * minutes;
    char *out = calendar_write(scratch, &moment);
    if (moment.nanos)
        out -= 2; /* the eighth and ninth digits, which are zeros */
    *out++ = minutes < 0 ? '-' : '+';
    out = number_write_padded(out, (uint64_t)abs(minutes) / 60, 2);
    *out++ = ':';
    out = number_write_padded(out, (uint64_t)abs(minutes) % 60, 2);
    return value_of_bytes(VALUE_TEXT, scratch, (size_t)(out - scratch));
}

static value moment(int type, const DBDATETIMEALL *stored, value_kind wanted, char *scratch)
{
    if (type == SYBMSDATE)
        return value_of_integer(VALUE_DATE, stored->date + MSSQL_EPOCH_DAYS);
    int64_t micros = (int64_t)(stored->time / 10);
    value cell = type == SYBMSTIME ? value_of_integer(VALUE_TIME, micros) : datetime(stored->date, micros);
    cell.nanos = (uint32_t)(stored->time % 10 * 100);
    if (type != SYBMSDATETIMEOFFSET)
        return cell;
    cell.kind = VALUE_INSTANT;
    return wanted == VALUE_TEXT ? with_offset(cell, stored->offset, scratch) : cell;
}

bool mssql_decode(int type, const BYTE *data, size_t size, value_kind wanted, char scratch[MSSQL_SCRATCH],
                  value *cell)
{
    const void *stored = data; /* db-lib aligns each column */
    switch (type) {
    case SYBBIT:
        *cell = value_of_integer(VALUE_BOOLEAN, *data != 0);
        return true;
    case SYBINT1:
        *cell = value_of_integer(VALUE_INTEGER, *data);
        return true;
    case SYBINT2:
        *cell = value_of_integer(VALUE_INTEGER, *(const DBSMALLINT *)stored);
        return true;
    case SYBINT4:
        *cell = value_of_integer(VALUE_INTEGER, *(const DBINT *)stored);
        return true;
    case SYBINT8:
        *cell = value_of_integer(VALUE_INTEGER, *(const DBBIGINT *)stored);
        return true;
    case SYBREAL:
        *cell = value_of_real(*(const DBREAL *)stored);
        return true;
    case SYBFLT8:
        *cell = value_of_real(*(const DBFLT8 *)stored);
        return true;
    case SYBNUMERIC:
    case SYBDECIMAL:
        return numeric(stored, scratch, cell);
    case SYBMONEY4:
        *cell = money(((const DBMONEY4 *)stored)->mny4, scratch);
        return true;
    case SYBMONEY: {
        const DBMONEY *halves = stored;
        *cell = money((int64_t)halves->mnyhigh * (INT64_C(1) << 32) + halves->mnylow, scratch);
        return true;
    }
    case SYBDATETIME: {
        /* In three-hundredths of a second, which the server shows as the nearest millisecond. */
        const DBDATETIME *ticks = stored;
        *cell = datetime(ticks->dtdays, ((int64_t)ticks->dttime * 10 + 1) / 3 * 1000);
        return true;
    }
    case SYBDATETIME4: {
        const DBDATETIME4 *coarse = stored;
        *cell = datetime(coarse->days, MICROS_PER_SECOND * 60 * coarse->minutes);
        return true;
    }
    case SYBMSDATE:
    case SYBMSTIME:
    case SYBMSDATETIME2:
    case SYBMSDATETIMEOFFSET:
        *cell = moment(type, stored, wanted, scratch);
        return true;
    case MSSQL_GUID:
        mssql_swap_guid(scratch, stored);
        *cell = value_of_bytes(VALUE_UUID, scratch, 16);
        return true;
    case SYBCHAR:
    case SYBTEXT:
    case SYBNTEXT:
    case SYBNVARCHAR:
        *cell = value_of_bytes(VALUE_TEXT, data, size);
        return true;
    case SYBBINARY:
    case SYBIMAGE:
        *cell = value_of_bytes(VALUE_BINARY, data, size);
        return true;
    default:
        return false;
    }
}
