/* The cell centre nearest to a point, by a k-d tree that lies in the array of cells itself. */
#ifndef ROM_NEAREST_H
#define ROM_NEAREST_H

#include "udf.h"

typedef struct {
    real x[ND_ND];
    Thread *zone;
    cell_t cell;
    int axis; /* along which it splits its part of the tree */
    int sampled;
} RomCell;

typedef struct {
    RomCell *cells;
    int count;
    real low[ND_ND], high[ND_ND]; /* the box round the centres */
} RomTree;

typedef struct {
    RomCell *cell; /* NULL if the tree is empty */
    real distance; /* squared */
} RomMatch;

#define ROM_FAR ((real)1e30)

/* Reorders `cells`. */
RomTree rom_tree(RomCell *cells, int count);

/* Of equally near cells, the one with the lowest x, then y, then z. */
RomMatch rom_nearest(const RomTree *tree, const real point[ND_ND]);

#endif
