/* A rigid body on springs, free to move along x and y:  m x'' + c x' + k x = F.
 *
 * The state changes in viv_step alone, at the end of a time step. The motion functions only look
 * ahead from it, so Fluent may call them any number of times, on any of its processes.
 */
#include "udf.h"

#include "rom_common.h"

#define VIV_MOST_DRIFT 0.01 /* between mesh and equation, over the body's radius */

typedef struct {
    double x, v;
    double a;     /* the mean over the last step */
    double force; /* of the fluid */
    double rest;  /* where the wall's centre is when x = 0 */
} VivAxis;

/* Doubles only, so that it travels to the nodes as one array. */
typedef struct {
    double released, time;
    double mass, damping, stiffness, added_mass, is_free[2];
    VivAxis axes[2];
} VivBody;

typedef struct {
    double force[2], centre[2], radius, displaced_mass;
} VivWall;

static VivBody viv_body;

/* The fluid's force lags by a step, which makes a light body unstable. Adding the added mass on
 * both sides, (m + ma) a = F + ma a_last - c v - k x, takes most of the lagging part out of F. */
static double viv_acceleration(const VivAxis *last, double x, double v)
{
    const VivBody *b = &viv_body;
    double load = last->force + b->added_mass * last->a;
    return (load - b->damping * v - b->stiffness * x) / (b->mass + b->added_mass);
}

/* One axis after a step of length h, by the classical Runge-Kutta scheme for x' = v, v' = a. */
static VivAxis viv_ahead(int axis, double h)
{
    VivAxis s = viv_body.axes[axis];
    if (!viv_body.is_free[axis]) {
        s.v = s.a = 0;
        return s;
    }
    double v1 = s.v, a1 = viv_acceleration(&s, s.x, v1);
    double v2 = s.v + h / 2 * a1, a2 = viv_acceleration(&s, s.x + h / 2 * v1, v2);
    double v3 = s.v + h / 2 * a2, a3 = viv_acceleration(&s, s.x + h / 2 * v2, v3);
    double v4 = s.v + h * a3, a4 = viv_acceleration(&s, s.x + h * v3, v4);
    s.a = (a1 + 2 * a2 + 2 * a3 + a4) / 6;
    s.x += h * (v1 + 2 * v2 + 2 * v3 + v4) / 6;
    s.v += h * s.a;
    return s;
}

/* Fluent moves the mesh by velocity times step, so only the mean velocity keeps it on the body. */
static void viv_mesh_velocity(real velocity[3], double h)
{
    velocity[0] = velocity[1] = velocity[2] = 0;
    if (viv_body.released && h > 0)
        for (int i = 0; i < 2; i++)
            velocity[i] = (real)((viv_ahead(i, h).x - viv_body.axes[i].x) / h);
}

/* Together. Sums over the faces of the walls: area, its first moments, its second moment and the
 * mass of fluid displaced, all about `origin`; then the force. */
enum { VIV_AREA, VIV_MOMENT, VIV_SPREAD = 3, VIV_DISPLACED, VIV_FORCE, VIV_SUMS = 7 };

static void viv_integrate(const RomWalls *walls, const double origin[2], real sums[VIV_SUMS])
{
    memset(sums, 0, VIV_SUMS * sizeof(real));
#if !RP_HOST
    for (int w = 0; w < walls->count; w++) {
        Thread *wall = Lookup_Thread(Get_Domain(1), walls->ids[w]);
        face_t face;
        begin_f_loop(face, wall)
        {
            if (PRINCIPAL_FACE_P(face, wall)) {
                real area[ND_ND], x[ND_ND]; /* the area vector points into the body */
                F_AREA(area, face, wall);
                F_CENTROID(x, face, wall);
                real size = NV_MAG(area), density = C_R(F_C0(face, wall), THREAD_T0(wall));
                sums[VIV_AREA] += size;
                for (int i = 0; i < 2; i++) {
                    real arm = (real)(x[i] - origin[i]);
                    sums[VIV_MOMENT + i] += size * arm;
                    sums[VIV_SPREAD] += size * arm * arm;
                    /* Gauss's theorem in x and y alone also holds for a span with open ends. */
                    sums[VIV_DISPLACED] -= density * arm * area[i] / 2;
                    sums[VIV_FORCE + i] +=
                        F_P(face, wall) * area[i] + rom_shear_force(face, wall, i);
                }
            }
        }
        end_f_loop(face, wall)
    }
#else
    (void)walls, (void)origin;
#endif
    rom_sum(sums, VIV_SUMS);
}

/* Together. */
static VivWall viv_measure(void)
{
    RomWalls walls = rom_walls("viv/walls");
    VivWall wall = {{0, 0}, {0, 0}, 0, 0};
    real sums[VIV_SUMS];
    /* The second pass is about the centre that the first one found. */
    for (int pass = 0; pass < 2; pass++) {
        viv_integrate(&walls, wall.centre, sums);
        for (int i = 0; i < 2; i++) {
            wall.centre[i] += sums[VIV_MOMENT + i] / sums[VIV_AREA];
            wall.force[i] = sums[VIV_FORCE + i];
        }
    }
    wall.radius = sqrt(sums[VIV_SPREAD] / sums[VIV_AREA]);
    wall.displaced_mass = fabs(sums[VIV_DISPLACED]);
    return wall;
}

#if !RP_NODE
/* The history is a Fluent report file. Each row holds the whole state, for restarts. */
static RomTable viv_history = {
    "viv-motion.out",
    "\"viv-motion\"\n\"Time Step\" \"flow-time etc..\"\n"
    "(\"Time Step\" \"flow-time\" \"x-displacement\" \"y-displacement\" \"vx\" \"vy\" "
    "\"ax\" \"ay\" \"fx\" \"fy\" \"rest-x\" \"rest-y\" \"added-mass\")\n",
    "%*d %lf", 0, 0};

static int viv_release_asked;

static int viv_write_row(void)
{
    const VivAxis *x = &viv_body.axes[0], *y = &viv_body.axes[1];
    FILE *file = rom_append(&viv_history);
    if (!file)
        return 0;
    fprintf(file, "%d %.15g %.17g %.17g %.17g %.17g %.17g %.17g %.17g %.17g %.17g %.17g %.17g\n",
            (int)N_TIME, viv_body.time, x->x, y->x, x->v, y->v, x->a, y->a, x->force, y->force,
            x->rest, y->rest, viv_body.added_mass);
    return rom_close(file);
}

/* Take the state from the history's row for the present time, if it has one. */
static void viv_read_row(void)
{
    VivBody row = viv_body;
    VivAxis *x = &row.axes[0], *y = &row.axes[1];
    char line[ROM_LONGEST_LINE];
    double now = CURRENT_TIME, gap = fmin(CURRENT_TIMESTEP / 4, 1e-5 * fabs(now));
    FILE *file = fopen(viv_history.name, "r");
    viv_body.released = 0;
    row.released = 1;
    if (!file)
        return;
    while (fgets(line, sizeof line, file) && strchr(line, '\n')) {
        int read = sscanf(line, "%*d %lf %lf %lf %lf %lf %lf %lf %lf %lf %lf %lf %lf", &row.time,
                          &x->x, &y->x, &x->v, &y->v, &x->a, &y->a, &x->force, &y->force,
                          &x->rest, &y->rest, &row.added_mass);
        if (read == 12 && fabs(row.time - now) <= gap) {
            gap = fabs(row.time - now);
            viv_body = row;
        }
    }
    fclose(file);
}

/* Settings that make no sense are not taken. */
static const char *viv_read_settings(void)
{
    double mass = rom_setting("viv/mass", 0), damping = rom_setting("viv/damping", 0);
    double stiffness = rom_setting("viv/stiffness", 0);
    if (!(mass > 0 && damping >= 0 && stiffness >= 0))
        return "viv/mass must be positive, and viv/damping and viv/stiffness not negative.";
    viv_body.mass = mass;
    viv_body.damping = damping;
    viv_body.stiffness = stiffness;
    viv_body.is_free[0] = rom_setting("viv/free-x", 1);
    viv_body.is_free[1] = rom_setting("viv/free-y", 1);
    return NULL;
}

static const char *viv_release(const VivWall *wall)
{
    /* Later in a run, a missing state means a lost history, and the body may be anywhere. */
    if (!viv_release_asked && CURRENT_TIME > 1.25 * CURRENT_TIMESTEP)
        return "the body stood still in this step, because its state is not known. Put "
               "viv-motion.out in the working folder and read the case and data again, or "
               "execute viv_start to release the body from where it is.";
    for (int i = 0; i < 2; i++) {
        double kick = rom_setting(i ? "viv/kick-y" : "viv/kick-x", 0);
        viv_body.axes[i] = (VivAxis){.v = kick, .rest = wall->centre[i]};
    }
    viv_body.released = 1;
    viv_release_asked = 0;
    return NULL;
}

static const char *viv_follow(const VivWall *wall)
{
    double h = CURRENT_TIMESTEP;
    if (fabs(CURRENT_TIME - viv_body.time - h) > h / 4)
        return "the flow time has jumped. Read the case and data of one time step to go on from "
               "it, or the first case and execute viv_start to begin again.";
    VivAxis x = viv_ahead(0, h), y = viv_ahead(1, h);
    double drift = hypot(wall->centre[0] - x.rest - x.x, wall->centre[1] - y.rest - y.x);
    if (!(drift <= VIV_MOST_DRIFT * wall->radius))
        return "the wall is not where the body's equation puts it. Hook viv_motion or "
               "viv_zone_motion to it, and restart from a case and data of the same step.";
    viv_body.axes[0] = x;
    viv_body.axes[1] = y;
    return NULL;
}

/* Bring the state to the end of the step just solved, and load it for the next. */
static const char *viv_end_step(const VivWall *wall)
{
    if (viv_body.released && fabs(CURRENT_TIME - viv_body.time) < CURRENT_TIMESTEP / 4)
        return NULL;
    if (!(wall->radius > 0))
        return "viv/walls lists no wall with faces. Check rom-settings.scm.";
    if (!isfinite(wall->force[0] + wall->force[1]))
        return "the force on the body is not finite: the flow has diverged.";
    const char *problem = viv_body.released ? viv_follow(wall) : viv_release(wall);
    if (problem)
        return problem;
    viv_body.time = CURRENT_TIME;
    viv_body.added_mass =
        fmax(rom_setting("viv/added-mass-coefficient", 1), 0) * wall->displaced_mass;
    for (int i = 0; i < 2; i++)
        viv_body.axes[i].force = wall->force[i];
    if (!viv_write_row())
        problem = "viv-motion.out cannot be written. Close it elsewhere, or free some disk.";
    const char *bad_settings = viv_read_settings();
    return problem ? problem : bad_settings;
}
#endif

/* Together. */
static void viv_share(void)
{
    if (!(viv_body.mass > 0))
        viv_body.released = 0;
    host_to_node_double((double *)&viv_body, (int)(sizeof viv_body / sizeof(double)));
}

/* Together. */
static void viv_resume(int or_release)
{
#if !RP_NODE
    viv_read_settings();
    viv_read_row();
    viv_release_asked = or_release;
    if (viv_body.released)
        Message("\nfluent-rom: the body goes on from %g s in viv-motion.out.\n", viv_body.time);
    else if (or_release)
        Message("\nfluent-rom: the body will be released after the next time step.\n");
    else if (CURRENT_TIME > 0)
        Message("\nfluent-rom: viv-motion.out has no state for %g s.\n", CURRENT_TIME);
#else
    (void)or_release;
#endif
    viv_share();
}

DEFINE_EXECUTE_AT_END(viv_step)
{
    if (!rp_unsteady)
        return;
    const char *problem = NULL;
    VivWall wall = viv_measure();
#if !RP_NODE
    problem = viv_end_step(&wall);
#else
    (void)wall;
#endif
    viv_share();
    rom_stop_if(problem);
}

DEFINE_CG_MOTION(viv_motion, zone, velocity, omega, time, dtime)
{
    omega[0] = omega[1] = omega[2] = 0;
    viv_mesh_velocity(velocity, dtime);
}

DEFINE_ZONE_MOTION(viv_zone_motion, omega, axis, origin, velocity, time, dtime)
{
    *omega = 0;
    viv_mesh_velocity(velocity, dtime);
}

DEFINE_ON_DEMAND(viv_start)
{
    viv_resume(1);
}

DEFINE_EXECUTE_AFTER_DATA(viv_after_data, library)
{
    viv_resume(0);
}
