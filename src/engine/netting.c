#include "engine/netting.h"

#include "base/order.h"

#include <stdlib.h>

/* What a round has done under one key. */
typedef struct entry {
    uint64_t hash;
    const value *identity; /* a row with the key */
    const value *removed;  /* the row that the target has under it */
    row_pair current;      /* the row that has it now, and the target's row that it stems from */
    int32_t surplus;       /* without a key: how many more such rows there are now */
    uint32_t table;
    uint32_t width;
    bool cascaded;
} entry;

enum { FIRST_SLOTS = 1024, MOST_ENTRIES = 1 << 18 };

/* In the order of their keys, rows lie all over the journal. Each is asked for this many rows early. */
enum { AHEAD = 8, LINE_BYTES = 64, FETCHED_BYTES = 5 * LINE_BYTES };

static void fetch(const value *row, size_t bytes)
{
    for (size_t offset = 0; row && offset < bytes; offset += LINE_BYTES)
        __builtin_prefetch((const char *)row + offset);
}

static size_t entry_count(const netting *self)
{
    return self->entries.size / sizeof(entry);
}

static bool same_value(const value *a, const value *b)
{
    return a->kind == b->kind && a->size == b->size &&
           (value_has_bytes(a) ? memcmp(a->bytes, b->bytes, a->size) == 0 : a->integer == b->integer);
}

static bool same_values(positions columns, const value *a, const value *b)
{
    for (size_t i = 0; i < columns.count; i++) {
        size_t at = columns.of ? columns.of[i] : i;
        if (!same_value(&a[at], &b[at]))
            return false;
    }
    return true;
}

static bool lacks_any(positions columns, const value *row)
{
    for (size_t i = 0; i < columns.count; i++)
        if (value_is_absent(&row[columns.of ? columns.of[i] : i]))
            return true;
    return false;
}

static positions identifying(const netting *self, const change *made)
{
    positions key = self->tables[made->table].rule.key;
    return key.count ? key : (positions){NULL, made->width};
}

static void resize_slots(netting *self, size_t count)
{
    const entry *entries = (const void *)self->entries.bytes;
    free(self->slots);
    self->slots = memory_zeroed(self->slot_count = count, sizeof *self->slots);
    for (size_t i = 0; i < entry_count(self); i++) {
        size_t slot = entries[i].hash & (count - 1);
        while (self->slots[slot])
            slot = (slot + 1) & (count - 1);
        self->slots[slot] = (uint32_t)i + 1;
    }
}

/* The entry for a row's key, which is added if there is none. It is valid until the next call. */
static entry *find_entry(netting *self, const change *made, const value *row)
{
    positions key = identifying(self, made);
    uint64_t hash = made->table;
    for (size_t i = 0; i < key.count; i++)
        hash = value_hash(&row[key.of ? key.of[i] : i], hash);
    if (entry_count(self) * 2 >= self->slot_count)
        resize_slots(self, self->slot_count * 4);
    size_t slot = hash & (self->slot_count - 1);
    for (; self->slots[slot]; slot = (slot + 1) & (self->slot_count - 1)) {
        entry *found = (entry *)(void *)self->entries.bytes + (self->slots[slot] - 1);
        if (found->hash == hash && found->table == made->table && same_values(key, found->identity, row))
            return found;
    }
    entry *added = (void *)buffer_reserve(&self->entries, sizeof *added);
    *added = (entry){.hash = hash, .identity = row, .table = made->table, .width = (uint32_t)made->width};
    ranked place = {key.of && !value_has_bytes(&row[*key.of]) ? row[*key.of].integer : 0, entry_count(self)};
    buffer_add(&self->order, &place, sizeof place);
    self->entries.size += sizeof *added;
    self->slots[slot] = (uint32_t)entry_count(self);
    return added;
}

static bool lack_the_same(const value *a, const value *b, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (value_is_absent(&a[i]) != value_is_absent(&b[i]))
            return false;
    return true;
}

static size_t row_bytes(const value *row, size_t width)
{
    size_t bytes = 0;
    for (size_t i = 0; row && i < width; i++)
        bytes += sizeof *row + (value_has_bytes(&row[i]) ? row[i].size : 0);
    return bytes;
}

static void add_to_group(netting *self, uint32_t table, group_kind kind, size_t width, row_pair rows)
{
    const value *model = rows.after ? rows.after : rows.before;
    size_t *last = &self->tables[table].last_group;
    group *groups = (void *)self->groups.bytes, *found = NULL;
    for (size_t at = *last; at && !found; at = groups[at - 1].previous)
        if (groups[at - 1].kind == kind &&
            (kind == GROUP_RECORDS || lack_the_same(groups[at - 1].model, model, width)))
            found = &groups[at - 1];
    if (!found) {
        found = (void *)buffer_reserve(&self->groups, sizeof *found);
        *found = (group){.table = table, .kind = kind, .width = width, .model = model, .previous = *last};
        self->groups.size += sizeof *found;
        *last = self->groups.size / sizeof *found;
    }
    buffer_add(&found->pairs, &rows, sizeof rows);
    found->bytes +=
        row_bytes(rows.after, width) + (kind == GROUP_RECORDS ? 0 : row_bytes(rows.before, width));
}

/* A copy of `row`, if it needs one, with its absent values taken from `earlier`. */
static value *completed(netting *self, value *row, const value *earlier, size_t width)
{
    if (!row || !earlier || !lacks_any((positions){NULL, width}, row))
        return row;
    value *whole = arena_array(&self->storage, width, sizeof *whole);
    for (size_t i = 0; i < width; i++)
        whole[i] = value_is_absent(&row[i]) ? earlier[i] : row[i];
    return whole;
}

static bool delete_cascades(const netting *self, const change *made)
{
    return made->kind == CHANGE_DELETE && !made->unchecked && self->tables[made->table].rule.cascades;
}

static bool update_cascades(const netting *self, const change *made)
{
    return made->kind == CHANGE_UPDATE && !made->unchecked &&
           !same_values(self->tables[made->table].rule.watched, made->before, made->after);
}

/* A round's deletes cascade at its end. That is too late if a later change gives their keys to other rows.
 * What a cascade would have made room for in another table, the target refuses, and `strict` then mends. */
static bool must_wait(netting *self, const change *made)
{
    const netting_rule *rule = &self->tables[made->table].rule;
    if (made->kind == CHANGE_TRUNCATE)
        return entry_count(self) > 0 && !self->records;
    if (!self->cascading || !(rule->dependent || rule->cascades || rule->watched.count))
        return false;
    if (update_cascades(self, made) || made->unchecked || !rule->key.count)
        return true;
    if (!made->after)
        return false;
    if (self->strict)
        return true;
    const entry *taken = find_entry(self, made, made->after);
    return taken->cascaded ||
           (taken->current.after && !(made->before && same_values(rule->key, made->before, made->after)));
}

static status net_keyed(netting *self, const change *made, error *err)
{
    row_pair current = {made->before, made->after};
    if (made->before) {
        entry *old = find_entry(self, made, made->before);
        if (old->current.after)
            current = (row_pair){old->current.before,
                                 completed(self, made->after, old->current.after, made->width)};
        else
            old->removed = made->before;
        old->current = (row_pair){0};
        old->cascaded |= delete_cascades(self, made);
    }
    if (!made->after)
        return OK;
    entry *new = find_entry(self, made, made->after);
    if (new->current.after)
        return error_set(err, ERROR_OTHER, "two rows have the same key");
    new->current = current;
    return OK;
}

/* The names of the values that a row lacks, with commas between them; NULL if it has all. */
static value list_absent(netting *self, const netting_rule *rule, const value *row)
{
    buffer names = {0};
    for (size_t i = 0; i < rule->width; i++)
        if (value_is_absent(&row[i]))
            buffer_print(&names, "%s%s", names.size ? "," : "", rule->names[i]);
    value listed = names.size ? log_word(arena_text(&self->storage, names.bytes, names.size)) : value_null();
    buffer_free(&names);
    return listed;
}

static void add_record(netting *self, const change *made, const char *operation, const value *row)
{
    const netting_rule *rule = &self->tables[made->table].rule;
    value *about = arena_array(&self->storage, RECORD_WIDTH, sizeof *about);
    row = row ? row : arena_array(&self->storage, rule->width, sizeof *row);
    about[RECORD_OPERATION] = log_word(operation);
    about[RECORD_POSITION] = value_of_integer(VALUE_INTEGER, (int64_t)made->position);
    about[RECORD_SEQUENCE] = value_of_integer(VALUE_INTEGER, (int64_t)++self->sequence);
    about[RECORD_ABSENT] = list_absent(self, rule, row);
    add_to_group(self, made->table, GROUP_RECORDS, rule->width, (row_pair){about, row});
}

static void record(netting *self, const change *made)
{
    static const char *const operations[] = {"insert", "update", "delete", "truncate"};
    if (made->kind == CHANGE_UPDATE && !same_values(identifying(self, made), made->before, made->after))
        add_record(self, made, "before", made->before);
    add_record(self, made, operations[made->kind], made->after ? made->after : made->before);
}

static status net(netting *self, const change *made, error *err)
{
    positions key = identifying(self, made);
    if ((made->before && lacks_any(key, made->before)) ||
        (key.of && made->after && lacks_any(key, made->after)))
        return error_set(err, ERROR_OTHER, "the log lacks values that tell which row was changed");
    if (made->before && !made->unchecked &&
        lacks_any(self->tables[made->table].rule.referenced, made->before))
        return error_set(err, ERROR_OTHER, "the log lacks a value to which a foreign key refers");
    if (self->records) {
        record(self, made);
        return OK;
    }
    if (made->kind == CHANGE_TRUNCATE) {
        add_to_group(self, made->table, GROUP_EMPTIED, 0, (row_pair){0});
        return OK;
    }
    self->cascading |= delete_cascades(self, made);
    if (delete_cascades(self, made) || update_cascades(self, made))
        add_to_group(self, made->table, made->after ? GROUP_UPDATE_CASCADES : GROUP_DELETE_CASCADES,
                     made->width, (row_pair){made->before, made->after});
    if (key.of)
        return net_keyed(self, made, err);
    if (made->before)
        find_entry(self, made, made->before)->surplus--;
    if (made->after)
        find_entry(self, made, made->after)->surplus++;
    return OK;
}

static void group_entry(netting *self, const entry *one)
{
    const netting_rule *rule = &self->tables[one->table].rule;
    row_pair now = one->current;
    bool partial = now.after && lacks_any((positions){NULL, one->width}, now.after);
    if (one->removed && now.after && rule->updatable && !self->replaces &&
        (!partial || now.before == one->removed)) {
        add_to_group(self, one->table, GROUP_UPDATED, one->width, (row_pair){NULL, now.after});
        return;
    }
    if (one->removed)
        add_to_group(self, one->table, GROUP_REMOVED, one->width, (row_pair){one->removed, NULL});
    if (now.after)
        add_to_group(self, one->table, partial && now.before ? GROUP_AMENDED : GROUP_ADDED, one->width, now);
    for (int32_t i = 0; i < one->surplus; i++)
        add_to_group(self, one->table, GROUP_ADDED, one->width, (row_pair){NULL, one->identity});
    for (int32_t i = 0; i > one->surplus; i--)
        add_to_group(self, one->table, GROUP_REMOVED, one->width, (row_pair){one->identity, NULL});
}

/* A target finds and stores rows faster in the order of their keys. */
static void group_entries(netting *self)
{
    const entry *entries = (const void *)self->entries.bytes;
    ranked *order = (void *)self->order.bytes;
    size_t count = entry_count(self);
    order_by_rank(order, count);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD + AHEAD < count) {
            __builtin_prefetch(&entries[order[i + AHEAD + AHEAD].item].current);
            fetch(entries[order[i + AHEAD].item].current.after, LINE_BYTES + LINE_BYTES);
        }
        group_entry(self, &entries[order[i].item]);
    }
}

static void clear_round(netting *self)
{
    group *groups = (void *)self->groups.bytes;
    for (size_t i = 0; i < self->groups.size / sizeof *groups; i++) {
        self->tables[groups[i].table].last_group = 0;
        buffer_free(&groups[i].pairs);
    }
    self->groups.size = self->entries.size = self->order.size = 0;
    self->cascading = false;
    arena_reset(&self->storage);
    resize_slots(self, FIRST_SLOTS);
}

void netting_start(netting *self, const journal *source)
{
    self->source = source;
    self->place = self->offset = self->changes.size = 0;
    for (size_t i = 0; i < self->table_count; i++)
        memset(self->tables[i].counts, 0, sizeof self->tables[i].counts);
}

static status fill_round(netting *self, uint32_t *table, error *err)
{
    for (bool ended = false; !ended && self->offset < self->changes.size;) {
        change made;
        size_t next = journal_decode(self->changes, self->offset, &made);
        if (made.table == 0 || made.table >= self->table_count ||
            (made.kind != CHANGE_TRUNCATE && made.width != self->tables[made.table].rule.width))
            return error_set(err, ERROR_OTHER, "a change is of no known table");
        made.after = completed(self, made.after, made.before, made.width);
        if (must_wait(self, &made))
            break;
        *table = made.table;
        TRY(net(self, &made, err));
        self->tables[made.table].counts[made.kind]++;
        self->offset = next;
        ended = update_cascades(self, &made) || entry_count(self) >= MOST_ENTRIES;
    }
    group_entries(self);
    return OK;
}

status netting_next(netting *self, const group **groups, size_t *count, uint32_t *table, error *err)
{
    do { /* a round may cancel itself out */
        clear_round(self);
        *table = 0;
        if (self->offset == self->changes.size) {
            TRY(journal_read(self->source, self->place, &self->scratch, &self->changes, err));
            self->place += self->changes.size;
            self->offset = 0;
        }
        TRY(fill_round(self, table, err));
    } while (self->groups.size == 0 && self->changes.size > 0);
    *groups = (const void *)self->groups.bytes;
    *count = self->groups.size / sizeof **groups;
    return OK;
}

void netting_free(netting *self)
{
    clear_round(self);
    free(self->slots);
    buffer_free(&self->scratch);
    buffer_free(&self->entries);
    buffer_free(&self->order);
    buffer_free(&self->groups);
    arena_free(&self->storage);
    *self = (netting){0};
}

static status open_rows(connection *link, const char *query, const column *columns, size_t width,
                        reader **opened, error *err)
{
    (void)query;
    (void)columns;
    (void)width;
    (void)err;
    *opened = &((group_source *)link)->cursor;
    return OK;
}

value group_pick(const row_pair *pair, int64_t pick)
{
    const value *cell = pick > 0 ? &pair->after[pick - 1] : &pair->before[-pick - 1];
    return value_is_absent(cell) ? value_null() : *cell;
}

static status read_rows(reader *cursor, batch *rows, error *err)
{
    (void)err;
    group_source *self = (group_source *)cursor->connection;
    const row_pair *pairs = (const void *)self->rows->pairs.bytes;
    size_t count = self->rows->pairs.size / sizeof *pairs;
    for (; self->given < count && !batch_is_full(rows); self->given++) {
        const row_pair *pair = &pairs[self->given];
        if (self->given + AHEAD < count)
            fetch(pair[AHEAD].after ? pair[AHEAD].after : pair[AHEAD].before, FETCHED_BYTES);
        value *cells = batch_add_row(rows);
        for (size_t i = 0; i < rows->width; i++) {
            cells[i] = group_pick(pair, self->picks[i]);
            rows->bytes += value_has_bytes(&cells[i]) ? cells[i].size : 0;
        }
    }
    return OK;
}

connection *group_source_init(group_source *self, const group *rows, const int64_t *picks)
{
    static const driver group_driver = {.read_open = open_rows, .read = read_rows};
    *self = (group_source){
        .base.driver = &group_driver, .cursor.connection = &self->base, .rows = rows, .picks = picks};
    return &self->base;
}
