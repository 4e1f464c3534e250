"""A gRPC server on 127.0.0.1 that poses as Fluent 2025 R2 and replays a case.

The real PyFluent client talks to it. That shows that the client is called correctly, and says
nothing of what Fluent would answer. The calls for build and process information stay unanswered
on purpose: the client then has no host to look up in Docker and no process to end.
"""

import queue
import re
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise

import grpc
import numpy as np
from ansys.api.fluent.v0 import (
    app_utilities_pb2,
    events_pb2,
    field_data_pb2,
    scheme_eval_pb2,
    settings_pb2,
    svar_pb2,
)
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection

from fluent_rom.write.cells import POLYHEDRON, fluid_cells

PROTOCOLS = (
    health_pb2,
    app_utilities_pb2,
    events_pb2,
    field_data_pb2,
    scheme_eval_pb2,
    settings_pb2,
    svar_pb2,
)
ELEMENTS = {5: "TRIANGLE", 9: "QUADRILATERAL", 10: "TETRAHEDRON", 12: "HEXAHEDRON"}
ELEMENTS |= {13: "WEDGE", 14: "PYRAMID", POLYHEDRON: "POLYHEDRON"}
STORED = {"SV_P": "pressure", "SV_U": "x-velocity", "SV_V": "y-velocity", "SV_W": "z-velocity"}
TYPES = {np.float32: field_data_pb2.FLOAT_ARRAY, np.float64: field_data_pb2.DOUBLE_ARRAY}
BRANCHES = {  # the parts of the settings tree that are held, by their keys in `settings`
    "setup/cell-zone-conditions/fluid": "fluid",
    "setup/boundary-conditions/wall": "wall",
    "setup/boundary-conditions/velocity-inlet": "velocity-inlet",
    "setup/boundary-conditions/pressure-outlet": "pressure-outlet",
    "setup/materials/fluid": "materials",
    "setup/named-expressions": "expressions",
    "solution/monitor/residual/equations": "equations",
    "solution/run-calculation/transient-controls/max-iter-per-time-step": "iteration-limit",
    "solution/run-calculation/parameters/max-iter-per-time-step": "iteration-limit",
    "file/auto-save": "auto-save",
    "solution/calculation-activity/auto-save": "auto-save",
}
PATIENCE = 120  # seconds that any wait may last, which only a failing test uses up
PAUSE = 7  # the id of the registration


class Refusal(Exception):
    """Ends a call with an error from the server."""


class StandIn:
    """One method for each call that is answered; the dicts that it gives become the replies.

    `flow(step)` is the snapshot after a time step. `before[name]` runs ahead of that call.
    """

    def __init__(self, flow, step, size, *, seed=0, dtype=np.float64, lists_shear=True):
        self.flow, self.step, self.size, self.seed = flow, step, size, seed
        self.dtype, self.lists_shear = dtype, lists_shear
        self.password, self.calls, self.before = secrets.token_hex(8), [], {}
        self.version, self.time_origin, self.socket = "(25 2 0)", 0.0, None
        self.ids = {name: number for number, name in enumerate(self.mesh.zones, 2)}
        self.names = {number: name for name, number in self.ids.items()}
        self.switches = {"rp-unsteady?": True, "rp-lam?": True, "data-valid?": True}
        self.switches |= {"rp-3d?": self.mesh.dimension == 3, "rp-double?": True}
        self.rp = {
            "materials": "((oil fluid (density (constant . 1)) (viscosity (constant . 1.5e-05))))",
            "reference-density": "1",
            "reference-velocity": "0.09",
            "reference-area": "0.05",
            "reference-length": "0.05",
        }
        still = {"momentum": {"wall-motion": "Stationary Wall", "shear-condition": "No Slip"}}
        number = {"option": "value", "value": 1.0}
        self.settings = {
            "fluid": {name: {"general": {"material": "oil"}} for name in self.mesh.cell_zones},
            "wall": dict.fromkeys(self.mesh.walls, still),
            "velocity-inlet": {"inlet": {"momentum": {"velocity-magnitude": number}}},
            "pressure-outlet": {"outlet": {"momentum": {"gauge-pressure": number}}},
            "iteration-limit": 17,
        }
        self.written, self.files, self.commands = {}, set(), []
        self.can_save, self.cut_short, self.ghosts = True, None, 0
        self.inactive, self.centroid_width, self.launched = set(), self.mesh.dimension, False
        self.iterating = self.interrupted = self.pausing = self.stuck = False
        self.events, self.resumed, self.registered = [], threading.Event(), threading.Event()

    @property
    def mesh(self):
        return self.flow(self.step).mesh

    def count(self, zone):
        if cells := self.mesh.cell_zones.get(zone):
            return cells.stop - cells.start
        return self.mesh.face_zones[zone].count

    def order(self, zone):
        """The partition order, which `seed` stands for."""
        return np.random.default_rng([self.seed, self.ids[zone]]).permutation(self.count(zone))

    def offered(self, zone):
        if self.mesh.zones[zone] == "interior":
            return []
        held = self.flow(self.step).names(None if zone in self.mesh.cell_zones else zone)
        shear = ["SV_WALL_SHEAR"] * (self.lists_shear and "x-wall-shear" in held)
        return ["SV_CENTROID", *(key for key, name in STORED.items() if name in held), *shear]

    def values(self, variable, zone):
        """In the order of the replayed case."""
        snapshot, cells = self.flow(self.step), self.mesh.cell_zones.get(zone)
        if (variable, zone) in self.written:
            return self.written[variable, zone]
        if cells:
            whole = self.mesh.centres if variable == "SV_CENTROID" else None
            whole = snapshot.field(STORED[variable]) if whole is None else whole
            return whole[cells.start : cells.stop]
        surface = self.mesh.surface(zone)
        if variable == "SV_WALL_SHEAR":
            return -snapshot.vector("wall-shear", zone) * surface.sizes[:, None]
        if variable == "SV_CENTROID":
            return surface.centres
        return snapshot.field(STORED[variable], zone)

    def calculate(self, steps):
        """What the Calculate button does."""
        self.iterating, self.interrupted = True, False
        for _ in range(steps):
            self.step += 1
            if self.pausing:
                self.resumed.clear()
                self.before.get("pause", lambda: None)()
                self.emit({"autopauseevent": {"level": PAUSE, "index": self.step}})
                self.stuck |= not self.resumed.wait(PATIENCE)
            if self.interrupted:
                break
        self.iterating = False
        self.emit({"calculationsendedevent": {}})

    def emit(self, event):
        for listener in self.events:
            listener.put(event)

    # Connecting and leaving

    def Check(self, request, context):
        return {"status": "SERVING"}

    def GetAppMode(self, request, context):
        return {"app_mode": "APP_MODE_SOLVER"}

    def Exit(self, request, context):
        return {}

    # Scheme

    def variables(self):
        clock = {"flow-time": self.time_origin + self.step * self.size, "time-step": self.step}
        return self.rp | clock | {"physical-time-step": self.size}

    def StringEval(self, request, context):
        known = {f"(rpgetvar '{name})": str(value) for name, value in self.variables().items()}
        known["(cx-version)"] = self.version
        known["(cx-send '(map car rp-variables))"] = f"({' '.join(self.variables())})"
        return {"output": known[request.input]}

    def SchemeEval(self, request, context):
        text = request.input.list.item[1].list.item[1].str
        if text.startswith("(set-session-idle-timeout"):
            return {"output": {"b": True}}
        word = re.search(r"""([^\s'"(]+)"?\)$""", text)[1]
        if text.startswith("(rpgetvar"):
            value = self.variables()[word]
        elif text.startswith("(lexical-unreferenceable?"):
            value = word not in self.switches
        else:
            value = word in self.files if text.startswith("(file-exists?") else self.switches[word]
        return {"output": {{bool: "b", int: "fixednum", float: "flonum"}[type(value)]: value}}

    # Values on cells and faces

    def GetZonesInfo(self, request, context):
        zones = [
            {
                "name": name,
                "zoneId": self.ids[name],
                "zoneType": kind,
                "threadType": "CELL_THREAD" if name in self.mesh.cell_zones else "FACE_THREAD",
                "partitionsInfo": [{"count": (self.count(name) + i) // 2} for i in (0, 1)],
            }
            for name, kind in self.mesh.zones.items()
        ]
        return {"domainsInfo": [{"name": "mixture", "domainId": 1}], "zonesInfo": zones}

    def GetSvarsInfo(self, request, context):
        widths = {"SV_CENTROID": self.centroid_width}
        return {
            "svarsInfo": [
                {
                    "name": name,
                    "dimension": 1 if name in STORED else widths.get(name, self.mesh.dimension),
                    "fieldType": TYPES[self.dtype],
                }
                for name in self.offered(self.names[request.zoneId])
            ]
        }

    def GetSvarData(self, request, context):
        for number in reversed(request.zones):
            zone = self.names[number]
            values = self.values(request.name, zone)[self.order(zone)].astype(self.dtype)
            if request.name == "SV_CENTROID":
                values = np.pad(values, [(0, 0), (0, self.centroid_width - values.shape[1])])
            info = {"fieldType": TYPES[self.dtype], "fieldSize": values.size, "zone": number}
            yield {"payloadInfo": info}
            raw = values.tobytes()
            if self.cut_short == request.name:
                yield {"payload": {"bytePayload": raw[:8]}}
                return
            for start in range(0, len(raw), request.chunkSize):
                yield {"payload": {"bytePayload": raw[start : start + request.chunkSize]}}

    def SetSvarData(self, requests, context):
        header, *rest = requests
        received = {}
        for request in rest:
            if request.HasField("payloadInfo"):
                assert request.payloadInfo.fieldType == TYPES[self.dtype]
                values = received[self.names[request.payloadInfo.zone]] = []
            else:
                values += request.payload.floatPayload.payload
                values += request.payload.doublePayload.payload
        for zone, values in received.items():
            self.written[header.header.name, zone] = np.array(values)[np.argsort(self.order(zone))]
        return {}

    # Mesh

    def GetSolverMeshNodesDouble(self, request, context):
        nodes = self.mesh.nodes.tolist()
        yield {"nodes": [dict(zip("xyz", p, strict=False), id=i) for i, p in enumerate(nodes, 1)]}

    def GetSolverMeshElements(self, request, context):
        cells, zone = fluid_cells(self.mesh), self.mesh.cell_zones[self.names[request.thread_id]]

        def lists(table):
            ids, offsets = (cells.used[table.items] + 1).tolist(), table.offsets.tolist()
            return [ids[start:stop] for start, stop in pairwise(offsets)]

        corners, faces = lists(cells.corners), lists(cells.faces) if cells.faces else []
        elements = []
        for i in np.random.default_rng(self.seed).permutation(range(zone.start, zone.stop)):
            element = {"id": i + 1, "element_type": ELEMENTS[cells.types[i]]}
            if cells.types[i] == POLYHEDRON:
                own = faces[cells.face_offsets[i] : cells.face_offsets[i + 1]]
                elements.append(element | {"facets": [{"node": loop} for loop in own]})
            else:
                elements.append(element | {"node_ids": corners[i]})
        elements += [{"element_type": "GHOST", "node_ids": corners[0]}] * self.ghosts
        yield {"elements": elements[1:] if self.cut_short == "mesh" else elements}

    # Surfaces, whose ids and order are not those of their zones

    def IsSolutionDataAvailable(self, request, context):
        return {"is_solution_data_available": True}

    def GetSurfacesInfo(self, request, context):
        walls = self.mesh.walls
        info = [{"surfaceName": w, "surfaceId": [{"id": i}]} for i, w in enumerate(walls)]
        return {"surfaceInfo": info}

    def GetFieldsInfo(self, request, context):
        return {"fieldInfo": [{"solverName": f"{axis}-wall-shear"} for axis in "xyz"]}

    def GetFields(self, request, context):
        for asked in [*request.surfaceRequest, *request.scalarFieldRequest]:
            wall = self.mesh.walls[asked.surfaceId]
            if request.surfaceRequest:
                kind, name, values = "surfaceRequest", "centroid", np.zeros((self.count(wall), 3))
                values[:, : self.mesh.dimension] = self.mesh.surface(wall).centres
            else:
                assert asked.dataLocation == field_data_pb2.Elements
                kind, name = "scalarFieldRequest", asked.scalarFieldName
                values = self.flow(self.step).field(name, wall)
                if self.cut_short == "no message":
                    return
            values = values[: 0 if self.cut_short == "empty surface" else None][::-1]
            info = {"surfaceId": asked.surfaceId, "fieldName": name, "fieldSize": values.size}
            info |= {"fieldType": TYPES[np.float32], "fieldRequestInfo": {kind: asked}}
            yield {"payloadInfo": info}
            if values.size:
                yield {"bytePayload": values.astype(np.float32).tobytes()}

    # Settings and commands

    def GetAttrs(self, request, context):
        active = request.path_info.path not in self.inactive
        return {"values": _value({"active?": active, "read-only?": False})}

    def GetVar(self, request, context):
        holder, key = self.locate(request)
        return {"value": _value(holder[key])}

    def SetVar(self, request, context):
        holder, key = self.locate(request)
        assert not isinstance(holder[key], dict | list)
        holder[key] = request.value.ListFields()[0][1]
        return {}

    def GetObjectNames(self, request, context):
        holder, key = self.locate(request)
        return {"names": list(holder[key])}

    def GetListSize(self, request, context):
        holder, key = self.locate(request)
        return {"size": len(holder[key])}

    def locate(self, request):
        path = request.path_info.path
        (branch,) = (branch for branch in BRANCHES if f"{path}/".startswith(f"{branch}/"))
        holder, key = self.settings, BRANCHES[branch]
        for part in path.removeprefix(branch).split("/")[1:]:
            holder = holder[key]
            key = int(part) if isinstance(holder, list) else part
        return holder, key

    def ExecuteQuery(self, request, context):
        return {"reply": _value({"iterating?": self.iterating}[request.query])}

    def ExecuteCommand(self, request, context):
        arguments = {name: v.ListFields()[0][1] for name, v in request.args.value_map.m.items()}
        self.commands.append((request.command, arguments))
        self.execute(request.command, arguments)
        return {}

    def execute(self, command, arguments):
        if command == "dual-time-iterate":
            self.calculate(arguments["time-step-count"])
        elif command == "interrupt":
            self.interrupted = True
        elif command.startswith("write-case") and self.can_save:
            name = arguments["file-name"]
            self.files |= {name, name.replace(".cas", ".dat" if "data" in command else ".cas")}

    # The pause after a time step. It lasts until it is resumed, even once unregistered.

    def RegisterPauseOnSolutionEvents(self, request, context):
        self.pausing = True
        self.registered.set()
        return {"registration_id": PAUSE}

    def UnregisterPauseOnSolutionEvents(self, request, context):
        self.pausing = False
        return {}

    def ResumeOnSolutionEvent(self, request, context):
        self.resumed.set()
        return {}

    def BeginStreaming(self, request, context):
        events = queue.Queue()
        self.events.append(events)
        while context.is_active():
            with suppress(queue.Empty):
                yield events.get(timeout=0.05)


def _value(value):
    if isinstance(value, dict):
        return {"value_map": {"m": {key: _value(item) for key, item in value.items()}}}
    if isinstance(value, list):
        return {"value_list": {"lst": list(map(_value, value))}}
    return {{bool: "boolean", int: "integer", float: "real", str: "string"}[type(value)]: value}


def _handler(fluent, method):
    asked, reply = GetMessageClass(method.input_type), GetMessageClass(method.output_type)

    def answer(request, context):
        fluent.calls.append(method.name)
        password = dict(context.invocation_metadata()).get("password")
        if password != fluent.password:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, f"{password} is the wrong password")
        if not hasattr(fluent, method.name):
            context.abort(grpc.StatusCode.UNIMPLEMENTED, method.name)
        try:
            fluent.before.get(method.name, lambda: None)()
            given = getattr(fluent, method.name)(request, context)
        except Refusal as refusal:
            context.abort(grpc.StatusCode.INTERNAL, str(refusal))
        return (reply(**part) for part in given) if method.server_streaming else reply(**given)

    ends = ("stream" if s else "unary" for s in (method.client_streaming, method.server_streaming))
    wrap = getattr(grpc, "_".join(ends) + "_rpc_method_handler")
    return wrap(answer, asked.FromString, reply.SerializeToString)


def make_certificates(folder):
    """The client refuses an unencrypted connection to its own machine."""
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    for name in ("ca", "server", "client"):
        command = ["openssl", "req", "-x509", "-nodes", "-days", "1", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", *(signed * (name != "ca"))]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


@contextmanager
def serving(fluent, certificates, server_info):
    """Serve on a free port, and write the server-info file. `fluent.crash()` ends it early."""
    server = grpc.server(workers := ThreadPoolExecutor(12))
    for protocol in PROTOCOLS:
        for service in protocol.DESCRIPTOR.services_by_name.values():
            table = {method.name: _handler(fluent, method) for method in service.methods}
            handlers = grpc.method_handlers_generic_handler(service.full_name, table)
            server.add_generic_rpc_handlers([handlers])
    reflection.enable_server_reflection([], server, pool=DescriptorPool())  # no newer protocol
    key, own, authority = (
        (certificates / name).read_bytes() for name in ("server.key", "server.crt", "ca.crt")
    )
    secure = grpc.ssl_server_credentials([(key, own)], authority, require_client_auth=True)
    port = server.add_secure_port("127.0.0.1:0", secure)
    if fluent.socket:  # the local route on Linux
        server.add_insecure_port(f"unix:{fluent.socket}")
    server_info.write_text(f"127.0.0.1:{port}\n{fluent.password}\n")
    fluent.server_info, fluent.crash = server_info, lambda: server.stop(0)
    server.start()
    try:
        yield fluent
    finally:
        fluent.resumed.set()
        server.stop(0).wait()
        workers.shutdown(wait=False)
