/* Reads one section of shard.ini: its keys are parsed, given defaults and checked against each
 * other. The results live in the file's arena. A function that fails has set the file's error. */
#ifndef APPSHARD_CONFIG_SECTIONS_H
#define APPSHARD_CONFIG_SECTIONS_H

#include "config/ini_entries.h"
#include "layout/layout.h"

bool section_read_client(const ini_file_t *file, const ini_section_t *section, const char **uri,
                         uint32_t *workers);
/* Fills the layout and gives it its log table. */
bool section_read_collection(const ini_file_t *file, const ini_section_t *section,
                             layout_t *layout);
/* Adds a query table to the layout. */
bool section_read_query(const ini_file_t *file, const ini_section_t *section, const char *name,
                        layout_t *layout);

/* Checks which keys a zone's section has, but none of their values. */
bool section_check_zone(const ini_file_t *file, const ini_section_t *section);

/* Reads the values of a zone of this table, and adds the zone to the layout. The section must have
 * passed section_check_zone(). */
bool section_read_zone(const ini_file_t *file, const ini_section_t *section, const char *name,
                       layout_t *layout, const table_t *table);

/* Returns the first entry with the key, in any letter case, or NULL. */
const ini_entry_t *section_entry(const ini_section_t *section, const char *key);

#endif
