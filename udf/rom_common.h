/* What the body and the sampler share: settings, walls, sums over processes and tables on disk.
 *
 * Fluent runs one host, which has the settings and writes the files, and one or more nodes, which
 * have the mesh. A function marked "together" hangs the run unless every process calls it.
 */
#ifndef ROM_COMMON_H
#define ROM_COMMON_H

#include "udf.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROM_MOST_WALLS 256
#define ROM_LONGEST_LINE 1024

typedef struct {
    int count;
    int ids[ROM_MOST_WALLS];
} RomWalls;

/* A text table whose rows are in order of flow time. */
typedef struct {
    const char *name;
    const char *header;
    const char *time_format; /* reads the time from a row, for sscanf */
    int written;             /* by this process, last at `last_time` */
    double last_time;
} RomTable;

/* Zeroed memory, or an error. */
void *rom_allocate(int count, size_t size);

/* Together: end the calculation if the host's `problem` is not NULL. */
void rom_stop_if(const char *problem);

/* Together: replace `values` with their sums over the nodes, on the host too. */
void rom_sum(real *values, int count);

/* Together: the wall zones whose ids the Scheme list `name` holds. */
RomWalls rom_walls(const char *name);

#if !RP_HOST
/* The force of the fluid's shear on a wall face, in N. */
real rom_shear_force(face_t face, Thread *wall, int axis);
#endif

#if !RP_NODE
double rom_setting(const char *name, double otherwise);
int rom_list_length(const char *name);

/* Open a table to add the present time's rows; NULL if that fails. */
FILE *rom_append(RomTable *table);

/* Close a file, and say whether all of it was written. */
int rom_close(FILE *file);
#endif

#endif
