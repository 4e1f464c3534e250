/* Sparse cell values and all wall values, added to samples.csv as a transient run goes.
 *
 * A point stands for the cell whose centre is nearest, and its row holds that centre. Each node
 * fills its own rows of a zeroed block, so that a sum over the nodes gathers them.
 */
#include "udf.h"

#include "rom_common.h"
#include "rom_nearest.h"

#include <stdint.h>

/* A row: what kind it is, then the table's columns after the time. */
enum {
    SAMPLE_KIND,
    SAMPLE_X,
    SAMPLE_VELOCITY = SAMPLE_X + ND_ND,
    SAMPLE_PRESSURE = SAMPLE_VELOCITY + ND_ND,
    SAMPLE_EDDY_VISCOSITY,
    SAMPLE_SHEAR,
    SAMPLE_WIDTH = SAMPLE_SHEAR + ND_ND
};
enum { SAMPLE_NONE, SAMPLE_CELL, SAMPLE_TURBULENT_CELL, SAMPLE_WALL };

/* Doubles only, so that it travels to the nodes as one array. */
typedef struct {
    double due, random_points, probes, seed, step;
    double box_axes, box[3][2];
} SamplerPlan;

#if !RP_NODE
#if ND_ND == 3
#define SAMPLER_VECTOR(name) "x-" name ",y-" name ",z-" name
#else
#define SAMPLER_VECTOR(name) "x-" name ",y-" name
#endif

static RomTable sampler_table = {
    "samples.csv",
    "flow-time," SAMPLER_VECTOR("coordinate") "," SAMPLER_VECTOR("velocity")
    ",pressure,viscosity-turb," SAMPLER_VECTOR("wall-shear") "\n",
    "%lf", 0, 0};

static int sampler_has_value(int kind, int column)
{
    if (column < SAMPLE_VELOCITY || column == SAMPLE_PRESSURE)
        return 1;
    if (column == SAMPLE_EDDY_VISCOSITY)
        return kind == SAMPLE_TURBULENT_CELL;
    return (column >= SAMPLE_SHEAR) == (kind == SAMPLE_WALL);
}

static int sampler_write(const real *rows, int count)
{
    FILE *file = rom_append(&sampler_table);
    double time = CURRENT_TIME;
    if (!file)
        return 0;
    for (const real *row = rows; count--; row += SAMPLE_WIDTH) {
        if (row[SAMPLE_KIND] == SAMPLE_NONE)
            continue;
        fprintf(file, "%.12g", time);
        for (int column = SAMPLE_X; column < SAMPLE_WIDTH; column++)
            if (sampler_has_value((int)row[SAMPLE_KIND], column))
                fprintf(file, column < SAMPLE_VELOCITY ? ",%.10g" : ",%.7g", row[column]);
            else
                fprintf(file, ",");
        fprintf(file, "\n");
    }
    return rom_close(file);
}
#endif

/* Together. */
static SamplerPlan sampler_plan(void)
{
    SamplerPlan plan = {0, 0, 0, 0, 0, 0, {{0}}};
#if !RP_NODE
    int every = (int)rom_setting("sampler/every", 1);
    plan.due = every > 0 && N_TIME % every == 0 &&
               CURRENT_TIME > rom_setting("sampler/from", 0) - CURRENT_TIMESTEP / 4 &&
               !(sampler_table.written && CURRENT_TIME == sampler_table.last_time);
    plan.random_points = fmax(rom_setting("sampler/samples", 0), 0);
    plan.probes = rom_list_length("sampler/probes") / 3;
    plan.seed = fabs(rom_setting("sampler/seed", 0));
    plan.step = N_TIME;
    plan.box_axes = MIN(rom_list_length("sampler/box") / 2, ND_ND);
    for (int i = 0; i < 2 * plan.box_axes; i++)
        plan.box[i / 2][i % 2] = RP_Get_List_Ref_Float("sampler/box", i);
#endif
    host_to_node_double((double *)&plan, (int)(sizeof plan / sizeof(double)));
    return plan;
}

/* Together: the probes, with room for the random points after them. */
static real *sampler_probes(int probes, int points)
{
    real *x = rom_allocate(points, ND_ND * sizeof(real));
#if !RP_NODE
    for (int p = 0; p < probes; p++)
        for (int i = 0; i < ND_ND; i++)
            x[p * ND_ND + i] = (real)RP_Get_List_Ref_Float("sampler/probes", 3 * p + i);
#endif
    if (probes) {
        host_to_node_real(x, probes * ND_ND);
    }
    return x;
}

#if !RP_HOST
/* On all nodes together: replace `values` with the least that any node has. */
static void sampler_least(real *values, int count)
{
#if RP_NODE
    real *work = rom_allocate(count, sizeof(real));
    PRF_GRLOW(values, count, work);
    free(work);
#endif
}

/* Uniform in [0, 1), by SplitMix64: rand() differs between compilers and is shared with Fluent. */
static double sampler_uniform(uint64_t *seed)
{
    uint64_t bits = *seed += 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    return (double)((bits ^ bits >> 31) >> 11) / 9007199254740992.0;
}

/* On all nodes together: the same Latin hypercube on each, and a new one at each step. */
static void sampler_hypercube(const SamplerPlan *plan, const RomTree *tree, real *x)
{
    int count = (int)plan->random_points;
    uint64_t seed = (uint64_t)plan->seed << 32 ^ (uint64_t)plan->step;
    for (int i = 0; i < ND_ND; i++) {
        real ends[2] = {tree->low[i], -tree->high[i]};
        sampler_least(ends, 2);
        double low = i < plan->box_axes ? plan->box[i][0] : ends[0];
        double high = i < plan->box_axes ? plan->box[i][1] : -ends[1];
        for (int p = 0; p < count; p++) {
            int place = (int)(sampler_uniform(&seed) * (p + 1));
            double fraction = (p + sampler_uniform(&seed)) / count;
            x[p * ND_ND + i] = x[place * ND_ND + i];
            x[place * ND_ND + i] = (real)(low + (high - low) * fraction);
        }
    }
}

/* Count this node's fluid cells that hold a solution, and list them if `cells` is given. */
static int sampler_list_cells(RomCell *cells)
{
    Domain *domain = Get_Domain(1);
    Thread *zone;
    cell_t cell;
    int count = 0;
    thread_loop_c(zone, domain)
    {
        if (FLUID_THREAD_P(zone)) {
            begin_c_loop_int(cell, zone)
            {
#if RP_OVERSET
                if (!sg_overset || OVERSET_SOLVE_CELL_P(cell, zone))
#endif
                {
                    if (cells) {
                        C_CENTROID(cells[count].x, cell, zone);
                        cells[count].zone = zone;
                        cells[count].cell = cell;
                    }
                    count++;
                }
            }
            end_c_loop_int(cell, zone)
        }
    }
    return count;
}

/* On all nodes together: keep a match only on the node that has the best one. Ties go as in
 * rom_nearest, so the partitions do not change the choice. */
static void sampler_keep_best(RomMatch *matches, int count)
{
    real *own = rom_allocate(count, sizeof(real)), *least = rom_allocate(count, sizeof(real));
    for (int key = -1; key <= ND_ND; key++) {
        for (int p = 0; p < count; p++) {
            const RomCell *cell = matches[p].cell;
            least[p] = own[p] = !cell         ? ROM_FAR
                                : key < 0     ? matches[p].distance
                                : key < ND_ND ? cell->x[key]
                                              : (real)myid;
        }
        sampler_least(least, count);
        for (int p = 0; p < count; p++)
            if (own[p] != least[p])
                matches[p].cell = NULL;
    }
    free(own);
    free(least);
}

static void sampler_fill_cell(const RomCell *c, real *row)
{
    int turbulent = THREAD_STORAGE(c->zone, SV_MU_T) != NULL;
    row[SAMPLE_KIND] = (real)(turbulent ? SAMPLE_TURBULENT_CELL : SAMPLE_CELL);
    memcpy(row + SAMPLE_X, c->x, sizeof c->x);
    row[SAMPLE_VELOCITY] = C_U(c->cell, c->zone);
    row[SAMPLE_VELOCITY + 1] = C_V(c->cell, c->zone);
#if ND_ND == 3
    row[SAMPLE_VELOCITY + 2] = C_W(c->cell, c->zone);
#endif
    row[SAMPLE_PRESSURE] = C_P(c->cell, c->zone);
    if (turbulent)
        row[SAMPLE_EDDY_VISCOSITY] = C_MU_T(c->cell, c->zone);
}

/* On all nodes together. The tree is built each time, since cells may move, die or change node. */
static void sampler_fill_cells(const SamplerPlan *plan, real *x, int points, real *rows)
{
    RomCell *cells = rom_allocate(sampler_list_cells(NULL), sizeof(RomCell));
    RomTree tree = rom_tree(cells, sampler_list_cells(cells));
    RomMatch *matches = rom_allocate(points, sizeof(RomMatch));
    sampler_hypercube(plan, &tree, x + (int)plan->probes * ND_ND);
    for (int p = 0; p < points; p++)
        matches[p] = rom_nearest(&tree, x + p * ND_ND);
    sampler_keep_best(matches, points);
    for (int p = 0; p < points; p++)
        if (matches[p].cell && !matches[p].cell->sampled++)
            sampler_fill_cell(matches[p].cell, rows + p * SAMPLE_WIDTH);
    free(matches);
    free(cells);
}

static void sampler_fill_face(face_t face, Thread *wall, real *row)
{
    real area[ND_ND], x[ND_ND];
    F_AREA(area, face, wall);
    F_CENTROID(x, face, wall);
    row[SAMPLE_KIND] = SAMPLE_WALL;
    row[SAMPLE_PRESSURE] = F_P(face, wall);
    for (int i = 0; i < ND_ND; i++) {
        row[SAMPLE_X + i] = x[i];
        row[SAMPLE_SHEAR + i] = rom_shear_force(face, wall, i) / NV_MAG(area);
    }
}

/* No list of walls stands for all that bound a fluid. */
static int sampler_wants(const RomWalls *walls, Thread *zone)
{
    int listed = walls->count == 0;
    for (int w = 0; w < walls->count; w++)
        listed |= walls->ids[w] == THREAD_ID(zone);
    return listed && THREAD_TYPE(zone) == THREAD_F_WALL && FLUID_THREAD_P(THREAD_T0(zone));
}

/* Count this node's wall faces, and fill a row for each if `rows` is given. */
static int sampler_fill_walls(const RomWalls *walls, real *rows)
{
    Domain *domain = Get_Domain(1);
    Thread *wall;
    face_t face;
    int count = 0;
    thread_loop_f(wall, domain)
    {
        if (sampler_wants(walls, wall)) {
            begin_f_loop(face, wall)
            {
                if (PRINCIPAL_FACE_P(face, wall)) {
                    if (rows)
                        sampler_fill_face(face, wall, rows + count * SAMPLE_WIDTH);
                    count++;
                }
            }
            end_f_loop(face, wall)
        }
    }
    return count;
}
#endif

DEFINE_EXECUTE_AT_END(sampler_step)
{
    if (!rp_unsteady)
        return;
    SamplerPlan plan = sampler_plan();
    if (!plan.due)
        return;
    RomWalls walls = rom_walls("sampler/walls");
    int points = (int)plan.probes + (int)plan.random_points, count = points;
    real *x = sampler_probes((int)plan.probes, points);

    /* The wall rows follow the points' rows, node after node. */
#if !RP_HOST
    int faces = sampler_fill_walls(&walls, NULL), first_face = count;
#if RP_NODE
    for (int node = 0; node < compute_node_count; node++) {
        if (node == myid)
            first_face = count;
        count += PRF_GISUM1(node == myid ? faces : 0);
    }
#else
    count += faces;
#endif
#endif
    node_to_host_int_1(count);

    real *rows = rom_allocate(count, SAMPLE_WIDTH * sizeof(real));
#if !RP_HOST
    if (points)
        sampler_fill_cells(&plan, x, points, rows);
    sampler_fill_walls(&walls, rows + first_face * SAMPLE_WIDTH);
#else
    (void)walls;
#endif
    if (count)
        rom_sum(rows, count * SAMPLE_WIDTH);

    const char *problem = NULL;
#if !RP_NODE
    if (!sampler_write(rows, count))
        problem = "samples.csv cannot be written. Close it elsewhere, or free some disk.";
#endif
    free(rows);
    free(x);
    rom_stop_if(problem);
}
