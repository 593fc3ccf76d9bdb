-- The views of rocpd schema 3, with AMD's names and columns. Row ids are unique only within a guid,
-- so every join matches on both. Joins are outer, so that a NULL key hides no row.
-- `query` drops the columns and joins that it does not use, for which each join must start a line.

CREATE VIEW processes AS SELECT
  H.id AS nid, H.machine_id, H.system_name, H.hostname, H.release AS system_release,
  H.version AS system_version, R.guid, R.ppid, R.pid, R.init, R.start, R.end, R.fini, R.command
FROM rocpd_info_process R
LEFT JOIN rocpd_info_node H ON H.id = R.nid AND H.guid = R.guid;

CREATE VIEW threads AS SELECT
  H.id AS nid, H.machine_id, H.system_name, H.hostname, H.release AS system_release,
  H.version AS system_version, R.guid, P.ppid, P.pid, R.tid, R.start, R.end, R.name
FROM rocpd_info_thread R
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_node H ON H.id = R.nid AND H.guid = R.guid;

CREATE VIEW code_objects AS SELECT
  R.id, R.guid, R.nid, P.pid, A.absolute_index AS agent_abs_index, R.uri, R.load_base, R.load_size,
  R.load_delta, R.storage_type AS storage_type_str,
  json_extract(R.extdata, '$.size') AS code_object_size,
  json_extract(R.extdata, '$.storage_type') AS storage_type,
  json_extract(R.extdata, '$.memory_base') AS memory_base,
  json_extract(R.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object R
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid;

CREATE VIEW kernel_symbols AS SELECT
  R.id, R.guid, R.nid, P.pid, R.code_object_id, R.kernel_name, R.display_name, R.kernel_object,
  R.kernarg_segment_size, R.kernarg_segment_alignment, R.group_segment_size, R.private_segment_size,
  R.sgpr_count, R.arch_vgpr_count, R.accum_vgpr_count,
  json_extract(R.extdata, '$.size') AS kernel_symbol_size,
  json_extract(R.extdata, '$.kernel_id') AS kernel_id,
  json_extract(R.extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
  json_extract(R.extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
  json_extract(R.extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
  json_extract(R.extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
  json_extract(R.extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol R
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid;

CREATE VIEW kernels AS SELECT
  R.id, R.guid, T.tid, C.string AS category, L.string AS region, K.display_name AS name, R.nid,
  P.pid, A.absolute_index AS agent_abs_index, A.logical_index AS agent_log_index,
  A.type_index AS agent_type_index, A.type AS agent_type, K.code_object_id, R.kernel_id,
  R.dispatch_id, R.stream_id, R.queue_id, Q.name AS queue, S.name AS stream, R.start, R.end,
  R.end - R.start AS duration, R.grid_size_x AS grid_x, R.grid_size_y AS grid_y,
  R.grid_size_z AS grid_z, R.workgroup_size_x AS workgroup_x, R.workgroup_size_y AS workgroup_y,
  R.workgroup_size_z AS workgroup_z, R.group_segment_size AS lds_size,
  R.private_segment_size AS scratch_size, K.arch_vgpr_count AS vgpr_count, K.accum_vgpr_count,
  K.sgpr_count, K.group_segment_size AS static_lds_size,
  K.private_segment_size AS static_scratch_size, E.stack_id, E.parent_stack_id,
  E.correlation_id AS corr_id, nullif(R.graph_exec_id, 0) AS graph_exec_id,
  iif(R.graph_exec_id, R.graph_node_id, NULL) AS graph_node_id,
  SL.string AS source_line, SF.string AS source_function, SO.string AS operator,
  SS.string AS call_stack
FROM rocpd_kernel_dispatch R
LEFT JOIN rocpd_string SL ON SL.id = json_extract(R.extdata, '$.line_id') AND SL.guid = R.guid
LEFT JOIN rocpd_string SF ON SF.id = json_extract(R.extdata, '$.function_id') AND SF.guid = R.guid
LEFT JOIN rocpd_string SO ON SO.id = json_extract(R.extdata, '$.operator_id') AND SO.guid = R.guid
LEFT JOIN rocpd_string SS ON SS.id = json_extract(R.extdata, '$.call_stack_id') AND SS.guid = R.guid
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_string L ON L.id = R.region_name_id AND L.guid = R.guid
LEFT JOIN rocpd_info_kernel_symbol K ON K.id = R.kernel_id AND K.guid = R.guid
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_queue Q ON Q.id = R.queue_id AND Q.guid = R.guid
LEFT JOIN rocpd_info_stream S ON S.id = R.stream_id AND S.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid;

CREATE VIEW graph_launches AS SELECT
  guid, pid, tid, stack_id, graph_exec_id, min(start) AS start, max("end") AS "end",
  max("end") - min(start) AS duration, count(*) AS kernel_dispatch_count
FROM kernels
WHERE graph_exec_id IS NOT NULL AND stack_id != 0
GROUP BY guid, stack_id;

CREATE VIEW regions AS SELECT
  R.id, R.guid, C.string AS category, N.string AS name, R.nid, P.pid, T.tid, R.start, R.end,
  R.end - R.start AS duration, R.event_id, E.stack_id, E.parent_stack_id,
  E.correlation_id AS corr_id, E.extdata, E.call_stack, E.line_info,
  json_extract(R.extdata, '$.result') AS result, json_extract(R.extdata, '$.stream_id') AS stream_id,
  json_extract(R.extdata, '$.bytes') AS bytes,
  json_extract(R.extdata, '$.graph_exec_id') AS graph_exec_id
FROM rocpd_region R
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_string N ON N.id = R.name_id AND N.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid;

CREATE VIEW samples AS SELECT
  R.id, R.guid, C.string AS category, N.string AS name, K.nid, P.pid, T.tid, R.timestamp,
  R.event_id, E.stack_id, E.parent_stack_id, E.correlation_id AS corr_id, E.extdata, E.call_stack,
  E.line_info
FROM rocpd_sample R
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_track K ON K.id = R.track_id AND K.guid = R.guid
LEFT JOIN rocpd_string N ON N.id = K.name_id AND N.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = K.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = K.tid AND T.guid = R.guid;

CREATE VIEW sample_regions AS SELECT
  id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS end, 0 AS duration,
  event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info, NULL AS result,
  NULL AS stream_id, NULL AS bytes, NULL AS graph_exec_id
FROM samples;

CREATE VIEW regions_and_samples AS SELECT
  *
FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW region_args AS SELECT
  R.id, R.guid, R.nid, P.pid, G.type, G.name, G.value
FROM rocpd_region R
JOIN rocpd_arg G ON G.event_id = R.event_id AND G.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid;

CREATE VIEW events_args AS SELECT
  R.event_id, C.string AS category, E.stack_id, E.parent_stack_id, E.correlation_id,
  R.position AS arg_position, R.type AS arg_type, R.name AS arg_name, R.value AS arg_value,
  E.call_stack, E.line_info, R.extdata
FROM rocpd_arg R
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid;

CREATE VIEW stream_args AS SELECT
  R.id AS argument_id, R.event_id, R.position AS arg_position, R.type AS arg_type,
  R.value AS arg_value, S.id AS stream_id, S.nid, P.pid, S.name AS stream_name, S.extdata
FROM rocpd_arg R
JOIN rocpd_info_stream S ON S.id = json_extract(R.extdata, '$.stream_id') AND S.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = S.pid AND P.guid = R.guid
WHERE R.name = 'stream';

CREATE VIEW memory_copies AS SELECT
  R.id, R.guid, C.string AS category, R.nid, P.pid, T.tid, R.start, R.end,
  R.end - R.start AS duration, N.string AS name, L.string AS region_name, R.stream_id, R.queue_id,
  S.name AS stream_name, Q.name AS queue_name, R.size, D.name AS dst_device,
  D.absolute_index AS dst_agent_abs_index, D.logical_index AS dst_agent_log_index,
  D.type_index AS dst_agent_type_index, D.type AS dst_agent_type, R.dst_address,
  A.name AS src_device, A.absolute_index AS src_agent_abs_index,
  A.logical_index AS src_agent_log_index, A.type_index AS src_agent_type_index,
  A.type AS src_agent_type, R.src_address, E.stack_id, E.parent_stack_id,
  E.correlation_id AS corr_id, nullif(R.graph_exec_id, 0) AS graph_exec_id,
  iif(R.graph_exec_id, R.graph_node_id, NULL) AS graph_node_id,
  SL.string AS source_line, SF.string AS source_function, SO.string AS operator,
  SS.string AS call_stack
FROM rocpd_memory_copy R
LEFT JOIN rocpd_string SL ON SL.id = json_extract(R.extdata, '$.line_id') AND SL.guid = R.guid
LEFT JOIN rocpd_string SF ON SF.id = json_extract(R.extdata, '$.function_id') AND SF.guid = R.guid
LEFT JOIN rocpd_string SO ON SO.id = json_extract(R.extdata, '$.operator_id') AND SO.guid = R.guid
LEFT JOIN rocpd_string SS ON SS.id = json_extract(R.extdata, '$.call_stack_id') AND SS.guid = R.guid
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_string N ON N.id = R.name_id AND N.guid = R.guid
LEFT JOIN rocpd_string L ON L.id = R.region_name_id AND L.guid = R.guid
LEFT JOIN rocpd_info_agent D ON D.id = R.dst_agent_id AND D.guid = R.guid
LEFT JOIN rocpd_info_agent A ON A.id = R.src_agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_queue Q ON Q.id = R.queue_id AND Q.guid = R.guid
LEFT JOIN rocpd_info_stream S ON S.id = R.stream_id AND S.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid;

CREATE VIEW memory_allocations AS SELECT
  R.id, R.guid, C.string AS category, R.nid, P.pid, T.tid, R.start, R.end,
  R.end - R.start AS duration, R.type, R.level, A.name AS agent_name,
  A.absolute_index AS agent_abs_index, A.logical_index AS agent_log_index,
  A.type_index AS agent_type_index, A.type AS agent_type, R.address, R.size, R.queue_id,
  Q.name AS queue_name, R.stream_id, S.name AS stream_name, E.stack_id, E.parent_stack_id,
  E.correlation_id AS corr_id,
  SL.string AS source_line, SF.string AS source_function, SO.string AS operator,
  SS.string AS call_stack
FROM rocpd_memory_allocate R
LEFT JOIN rocpd_string SL ON SL.id = json_extract(R.extdata, '$.line_id') AND SL.guid = R.guid
LEFT JOIN rocpd_string SF ON SF.id = json_extract(R.extdata, '$.function_id') AND SF.guid = R.guid
LEFT JOIN rocpd_string SO ON SO.id = json_extract(R.extdata, '$.operator_id') AND SO.guid = R.guid
LEFT JOIN rocpd_string SS ON SS.id = json_extract(R.extdata, '$.call_stack_id') AND SS.guid = R.guid
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_queue Q ON Q.id = R.queue_id AND Q.guid = R.guid
LEFT JOIN rocpd_info_stream S ON S.id = R.stream_id AND S.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid;

CREATE VIEW scratch_memory AS SELECT
  R.id, R.guid, R.nid, P.pid, R.type AS operation, A.name AS agent_name,
  A.absolute_index AS agent_abs_index, A.logical_index AS agent_log_index,
  A.type_index AS agent_type_index, A.type AS agent_type, R.queue_id, T.tid,
  json_extract(R.extdata, '$.flags') AS alloc_flags, R.start, R.end, R.end - R.start AS duration,
  R.size, R.address, E.correlation_id, E.stack_id, E.parent_stack_id, E.correlation_id AS corr_id,
  C.string AS category, E.extdata AS event_extdata
FROM rocpd_memory_allocate R
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid
WHERE R.level = 'SCRATCH'
ORDER BY R.start;

CREATE VIEW pmc_info AS SELECT
  R.id, R.guid, R.nid, P.pid, A.absolute_index AS agent_abs_index, R.is_constant, R.is_derived,
  R.name, R.description, R.block, R.expression
FROM rocpd_info_pmc R
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid;

CREATE VIEW pmc_events AS SELECT
  V.id, V.guid, V.pmc_id, V.event_id, C.string AS category, K.display_name AS name, R.nid, P.pid,
  R.dispatch_id, R.start, R.end, R.end - R.start AS duration, M.name AS counter_name,
  V.value AS counter_value
FROM rocpd_pmc_event V
JOIN rocpd_kernel_dispatch R ON R.event_id = V.event_id AND R.guid = V.guid
JOIN rocpd_info_pmc M ON M.id = V.pmc_id AND M.guid = V.guid
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_info_kernel_symbol K ON K.id = R.kernel_id AND K.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid;

CREATE VIEW counters_collection AS SELECT
  min(V.id) AS id, V.guid, R.dispatch_id, R.kernel_id, V.event_id, E.correlation_id, E.stack_id,
  E.parent_stack_id, P.pid, T.tid, R.agent_id, A.absolute_index AS agent_abs_index,
  A.logical_index AS agent_log_index, A.type_index AS agent_type_index, A.type AS agent_type,
  R.queue_id, R.grid_size_x, R.grid_size_y, R.grid_size_z,
  R.grid_size_x * R.grid_size_y * R.grid_size_z AS grid_size, K.display_name AS kernel_name,
  L.string AS kernel_region, R.workgroup_size_x, R.workgroup_size_y, R.workgroup_size_z,
  R.workgroup_size_x * R.workgroup_size_y * R.workgroup_size_z AS workgroup_size,
  R.group_segment_size AS lds_block_size, R.private_segment_size AS scratch_size,
  K.arch_vgpr_count AS vgpr_count, K.accum_vgpr_count, K.sgpr_count, M.name AS counter_name,
  M.symbol AS counter_symbol, M.component, M.description, M.block, M.expression, M.value_type,
  M.id AS counter_id, sum(V.value) AS value, R.start, R.end, M.is_constant, M.is_derived,
  R.end - R.start AS duration, C.string AS category, R.nid, E.extdata, K.code_object_id
FROM rocpd_pmc_event V
JOIN rocpd_kernel_dispatch R ON R.event_id = V.event_id AND R.guid = V.guid
JOIN rocpd_info_pmc M ON M.id = V.pmc_id AND M.guid = V.guid
LEFT JOIN rocpd_event E ON E.id = R.event_id AND E.guid = R.guid
LEFT JOIN rocpd_string C ON C.id = E.category_id AND C.guid = R.guid
LEFT JOIN rocpd_string L ON L.id = R.region_name_id AND L.guid = R.guid
LEFT JOIN rocpd_info_kernel_symbol K ON K.id = R.kernel_id AND K.guid = R.guid
LEFT JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
LEFT JOIN rocpd_info_process P ON P.id = R.pid AND P.guid = R.guid
LEFT JOIN rocpd_info_thread T ON T.id = R.tid AND T.guid = R.guid
GROUP BY V.guid, R.id, M.name;

CREATE VIEW top_kernels AS SELECT
  name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
  (sum(duration) / count(*)) / 1000.0 AS average,
  sum(duration) * 100.0 / sum(sum(duration)) OVER () AS percentage
FROM kernels
GROUP BY name
ORDER BY total_duration DESC;

CREATE VIEW top AS SELECT
  name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
  (sum(duration) / count(*)) / 1000.0 AS average,
  sum(duration) * 100.0 / sum(sum(duration)) OVER () AS percentage
FROM (
  SELECT name, duration FROM kernels
  UNION ALL SELECT name, duration FROM memory_copies
  UNION ALL SELECT name, duration FROM regions
)
GROUP BY name
ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH work AS (
  SELECT agent_id, guid, start, "end" FROM rocpd_kernel_dispatch
  UNION ALL SELECT dst_agent_id, guid, start, "end" FROM rocpd_memory_copy
), wall AS (SELECT max(W.end) - min(W.start) AS time FROM work W)
SELECT
  R.agent_id, A.type, sum(R.end - R.start) AS GpuTime, wall.time AS WallTime,
  sum(R.end - R.start) * 1.0 / wall.time AS Busy
FROM work R, wall
JOIN rocpd_info_agent A ON A.id = R.agent_id AND A.guid = R.guid
GROUP BY R.agent_id, R.guid;
