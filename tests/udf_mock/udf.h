/* The least of Fluent's UDF interface that our sources need, written from its public description.
 *
 * A process is one copy of a shared library. The tests own the mesh, the settings and the
 * transfers between processes. The host has zones but no cells or faces, a node has no settings,
 * and neither declares what only the other may use.
 */
#ifndef MOCK_UDF_H
#define MOCK_UDF_H

#include <math.h>
#include <stddef.h>

typedef MOCK_REAL real;
typedef int cell_t, face_t;
typedef struct Dynamic_Thread Dynamic_Thread;

enum { MOCK_FLUID, MOCK_SOLID, THREAD_F_WALL, MOCK_INLET };
enum { SV_MU_T, SV_WALL_SHEAR };

/* A cell or a face. `vector` is a cell's velocity or a face's area. */
typedef struct {
    real x[3], vector[3], shear[3], pressure, eddy_viscosity, density, own, solved;
} MockItem;

typedef struct Thread {
    int id, type, count, stores[2];
    MockItem *items;
    struct Thread *fluid;
} Thread;

typedef struct {
    double time, time_step;
    int step, unsteady, overset, id, nodes, count;
    Thread *zones;
    void (*transfer)(int kind, void *values, int count, char type);
    double (*setting)(const char *name, int index);
    char error[512];
} Domain;

extern Domain mock;
Thread *Lookup_Thread(Domain *domain, int id);
void Error(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void Message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define DEFINE_EXECUTE_AT_END(name) void name(void)
#define DEFINE_ON_DEMAND(name) void name(void)
#define DEFINE_EXECUTE_AFTER_DATA(name, library) void name(char *library)
#define DEFINE_CG_MOTION(name, zone, v, omega, t, dt) \
    void name(Dynamic_Thread *zone, real v[], real omega[], real t, real dt)
#define DEFINE_ZONE_MOTION(name, omega, axis, origin, v, t, dt) \
    void name(real *omega, real axis[3], real origin[3], real v[3], real t, real dt)

#define RP_OVERSET 1
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define Get_Domain(id) (&mock)
#define CURRENT_TIME ((real)mock.time)
#define CURRENT_TIMESTEP ((real)mock.time_step)
#define N_TIME mock.step
#define rp_unsteady mock.unsteady
#define sg_overset mock.overset
#define myid mock.id
#define compute_node_count mock.nodes
#define THREAD_ID(t) ((t)->id)
#define THREAD_TYPE(t) ((t)->type)

enum { MOCK_TO_NODES, MOCK_TO_HOST, MOCK_SUM, MOCK_LEAST };
#define MOCK_REAL_TYPE (sizeof(real) == sizeof(float) ? 'f' : 'd')
#define host_to_node_int(a, n) mock.transfer(MOCK_TO_NODES, a, n, 'i')
#define host_to_node_int_1(a) host_to_node_int(&(a), 1)
#define host_to_node_double(a, n) mock.transfer(MOCK_TO_NODES, a, n, 'd')
#define host_to_node_real(a, n) mock.transfer(MOCK_TO_NODES, a, n, MOCK_REAL_TYPE)
#define node_to_host_int_1(a) mock.transfer(MOCK_TO_HOST, &(a), 1, 'i')
#define node_to_host_real(a, n) mock.transfer(MOCK_TO_HOST, a, n, MOCK_REAL_TYPE)

#if RP_HOST
/* Index -1 asks for the number of values, which is -1 if there is no such variable. */
#define RP_Variable_Exists_P(name) (mock.setting(name, -1) >= 0)
#define RP_Get_List_Length(name) ((int)mock.setting(name, -1))
#define RP_Get_Float(name) mock.setting(name, 0)
#define RP_Get_List_Ref_Float(name, i) mock.setting(name, i)
#define RP_Get_List_Ref_Int(name, i) ((int)mock.setting(name, i))
#else
#define PRF_GRSUM(a, n, work) ((work)[(n) - 1] = 0, mock.transfer(MOCK_SUM, a, n, MOCK_REAL_TYPE))
#define PRF_GRLOW(a, n, work) ((work)[(n) - 1] = 0, mock.transfer(MOCK_LEAST, a, n, MOCK_REAL_TYPE))
int PRF_GISUM1(int value);

#define MOCK_ZONES(t, d) for (t = (d)->zones; t < (d)->zones + (d)->count; t++)
#define thread_loop_c(t, d) MOCK_ZONES(t, d) if (t->type < THREAD_F_WALL)
#define thread_loop_f(t, d) MOCK_ZONES(t, d) if (t->type >= THREAD_F_WALL)
#define begin_f_loop(f, t) for (f = 0; f < (t)->count; f++)
#define end_f_loop(f, t)
#define begin_c_loop_int(c, t) begin_f_loop(c, t) if ((t)->items[c].own)
#define end_c_loop_int(c, t)

#define MOCK_COPY(to, from) for (int i_ = 0; i_ < ND_ND; i_++) (to)[i_] = (from)[i_]
#define NV_MAG(a) ((real)hypot(hypot((a)[0], (a)[1]), (ND_ND - 2) * (a)[ND_ND - 1]))
#define FLUID_THREAD_P(t) ((t)->type == MOCK_FLUID)
#define THREAD_T0(t) ((t)->fluid)
#define THREAD_STORAGE(t, variable) ((t)->stores[variable] ? (void *)(t) : NULL)
#define PRINCIPAL_FACE_P(f, t) ((t)->items[f].own)
#define OVERSET_SOLVE_CELL_P(c, t) ((t)->items[c].solved)
#define C_CENTROID(to, c, t) MOCK_COPY(to, (t)->items[c].x)
#define C_U(c, t) ((t)->items[c].vector[0])
#define C_V(c, t) ((t)->items[c].vector[1])
#define C_W(c, t) ((t)->items[c].vector[2])
#define C_P(c, t) ((t)->items[c].pressure)
#define C_R(c, t) ((t)->items[c].density)
#define C_MU_T(c, t) ((t)->items[c].eddy_viscosity)
#define F_C0(f, t) 0
#define F_CENTROID C_CENTROID
#define F_P C_P
#define F_AREA(to, f, t) MOCK_COPY(to, (t)->items[f].vector)
#define F_STORAGE_R_N3V(f, t, variable) ((t)->items[f].shear)
#endif

#endif
