#include "rom_nearest.h"

static RomTree rom_box(RomCell *cells, int count)
{
    RomTree tree = {cells, count, {0}, {0}};
    for (int i = 0; i < ND_ND; i++) {
        tree.low[i] = ROM_FAR;
        tree.high[i] = -ROM_FAR;
        for (int c = 0; c < count; c++) {
            tree.low[i] = MIN(tree.low[i], cells[c].x[i]);
            tree.high[i] = MAX(tree.high[i], cells[c].x[i]);
        }
    }
    return tree;
}

/* Hoare's selection: put the median along `axis` in the middle, with no larger value before it. */
static void rom_centre_median(RomCell *cells, int count, int axis)
{
    int middle = count / 2, first = 0, last = count - 1;
    while (first < last) {
        real pivot = cells[middle].x[axis];
        int up = first, down = last;
        while (up <= down) {
            while (cells[up].x[axis] < pivot)
                up++;
            while (cells[down].x[axis] > pivot)
                down--;
            if (up <= down) {
                RomCell swapped = cells[up];
                cells[up++] = cells[down];
                cells[down--] = swapped;
            }
        }
        if (down < middle)
            first = up;
        if (up > middle)
            last = down;
    }
}

RomTree rom_tree(RomCell *cells, int count)
{
    RomTree tree = rom_box(cells, count);
    int middle = count / 2, axis = 0;
    if (count == 0)
        return tree;
    for (int i = 1; i < ND_ND; i++)
        if (tree.high[i] - tree.low[i] > tree.high[axis] - tree.low[axis])
            axis = i;
    rom_centre_median(cells, count, axis);
    cells[middle].axis = axis;
    rom_tree(cells, middle);
    rom_tree(cells + middle + 1, count - middle - 1);
    return tree;
}

static real rom_squared(const real offset[ND_ND])
{
    real sum = 0;
    for (int i = 0; i < ND_ND; i++)
        sum += offset[i] * offset[i];
    return sum;
}

static int rom_comes_first(const RomCell *a, const RomCell *b)
{
    for (int i = 0; i < ND_ND; i++)
        if (a->x[i] != b->x[i])
            return a->x[i] < b->x[i];
    return 0;
}

/* `gap` leads from the point to the box that holds these cells. */
static void rom_search(RomCell *cells, int count, const real *point, real *gap, RomMatch *best)
{
    if (count == 0 || rom_squared(gap) > best->distance)
        return;
    int middle = count / 2;
    RomCell *cell = cells + middle;
    real offset[ND_ND];
    for (int i = 0; i < ND_ND; i++)
        offset[i] = point[i] - cell->x[i];
    real distance = rom_squared(offset);
    if (!best->cell || distance < best->distance ||
        (distance == best->distance && rom_comes_first(cell, best->cell))) {
        best->cell = cell;
        best->distance = distance;
    }

    RomCell *halves[2] = {cells, cell + 1};
    int counts[2] = {middle, count - middle - 1}, side = offset[cell->axis] > 0;
    real gap_before = gap[cell->axis];
    rom_search(halves[side], counts[side], point, gap, best);
    gap[cell->axis] = offset[cell->axis];
    rom_search(halves[!side], counts[!side], point, gap, best);
    gap[cell->axis] = gap_before;
}

RomMatch rom_nearest(const RomTree *tree, const real point[ND_ND])
{
    RomMatch best = {NULL, ROM_FAR};
    real gap[ND_ND];
    for (int i = 0; i < ND_ND; i++)
        gap[i] = point[i] - MAX(tree->low[i], MIN(point[i], tree->high[i]));
    rom_search(tree->cells, tree->count, point, gap, &best);
    return best;
}
