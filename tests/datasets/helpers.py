"""Annotation files of each supported tool. All label 'pour' from 0 to 3.2 s and 'stir' until 8 s, at 10 fps."""
# ruff: noqa: E501

import json

from brdemo.datasets.annotation_import import import_annotations
from brdemo.datasets.formats.project_csv import ExportedTrack, format_tracks_csv
from brdemo.segments import Segment

EXPECTED_SEGMENTS = [Segment("pour", 0, 3.2), Segment("stir", 3.2, 8)]
HEADER = "video,start,end,label\n"
LABEL_STUDIO_REGIONS = [
    {"ranges": [{"start": 1, "end": 32}], "timelinelabels": ["pour"]},
    {"ranges": [{"start": 33, "end": 80}], "timelinelabels": ["stir"]},
]
UPLOAD_URL = "/data/upload/7/0c1f9e2a-tea.mp4"
TABLES = {
    "boris": "Observation id\tSource\tTime offset (s)\tMedia duration (s)\tBehavior\tBehavior type\tStart (s)\tStop (s)"
    "\tDuration (s)\tMedia file name\tImage index start\n"
    "o\tplayer #1:D:\\x.mp4;D:\\tea.mp4\t1.0\t20.000;8.000\tpour\tSTATE\t21.000\t24.200\t3.2\tD:\\tea.mp4\t0\n"
    "o\tplayer #1:D:\\x.mp4;D:\\tea.mp4\t1.0\t20.000;8.000\tstir\tSTATE\t24.200\t29.000\t4.8\tD:\\tea.mp4\t32\n",
    "boris events": "Observation id,o\n\nTime,Media file path,Subject,Behavior,Status\n0.000,/v/tea.mp4,,pour,START\n"
    "3.200,/v/tea.mp4,,pour,STOP\n3.200,/v/tea.mp4,,stir,START\n8.000,/v/tea.mp4,,stir,STOP\n",
    "elan tiers": "Begin Time - hh:mm:ss.ms\tBegin Time - msec\tEnd Time - hh:mm:ss.ms\tEnd Time - msec\tleft\tright"
    "\tFile\t\n00:00:00.000\t0\t00:00:03.200\t3200\tpour\t\ttea.eaf\t\n00:00:03.200\t3200\t00:00:08.000\t8000\t\tstir\ttea.eaf\t\n",
    "elan seconds": '"#file:///v/tea.mp4 -- offset: 0, duration: 00:00:08.000"\n\n'
    "Begin Time - ss.msec\tDuration - ss.msec\thands\n0.0\t3.2\tpour\n3.2\t4.8\tstir\n",
    "elan pal": "Begin Time - PAL\tEnd Time - PAL\thands\n00:00:00:00\t00:00:03:05\tpour\n00:00:03:05\t00:00:08:00\tstir\n",
    "elan default": "hands\t\t00:00:00.000\t0.0\t00:00:03.200\t3.2\t00:00:03.200\t3.2\tpour\n"
    "hands\t\t00:00:03.200\t3.2\t00:00:08.000\t8.0\t00:00:04.800\t4.8\tstir\n",
    "elan milliseconds": "hands\tAnn\t0\t3200\tpour\ttea.eaf\nhands\tAnn\t3200\t8000\tstir\ttea.eaf\n",
    "via segments": "# Exported\n# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
    '"1","[""tea.mp4""]",0,3.2,"{""Step"":""pour""}"\n"2","[""tea.mp4""]",3.2,8,"{""Step"":""stir""}"\n',
    "via project": '# ATTRIBUTE = {"1":{"aname":"Step","options":{"0":"pour"}}}\n'
    "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
    '"1","[""tea.mp4""]",0,"[0,3.2]","[]","{""1"":""0""}"\n"2","[""tea.mp4""]",0,"[3.2,8]","[]","{""1"":""stir""}"\n'
    '"3","[""tea.mp4""]",0,"[]","[]","{}"\n',
    "label studio": json.dumps(
        [
            {
                "data": {"video": UPLOAD_URL},
                "annotations": [{"result": [{"value": value} for value in LABEL_STUDIO_REGIONS]}],
            }
        ]
    ),
    "label studio min": json.dumps(
        [{"video": "/data/local-files/?d=v/tea.mp4", "fps": 10, "steps": LABEL_STUDIO_REGIONS}]
    ),
    "label studio csv": 'annotation_id,lead_time,video,steps\n1,9.5,{},"{}"\n'.format(
        UPLOAD_URL, json.dumps(LABEL_STUDIO_REGIONS).replace('"', '""')
    ),
    "epic": "narration_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,stop_frame,narration\n"
    "1,tea,00:00:01.0,00:00:00.00,00:00:05.00,0,300,pour\n2,tea,00:00:04.0,00:00:03.20,00:00:08.00,192,480,stir\n"
    "3,P01_02,00:00:01.0,00:00:00.00,00:00:05.00,0,300,wash\n",
    "losslesscut": "Start,End,Name,tag\n0,3.2,pour,a\n3.2,8,stir,b\n",
    "old losslesscut": ",3.2,pour\n3.2,,stir\n",
    "no header, saved by a spreadsheet": "sep=;\nTea;;;\n0;3,2;pour;\n3,2;8;stir;\n",
    "losslesscut tsv": "00:00:00.000\t00:00:03.200\tpour\n00:00:03.200\t00:00:08.000\tstir\n",
    "webvtt": "WEBVTT\n\nNOTE a\n\none\n00:00.000 --> 00:03.200 line:0\n<v Ann>pour\n\n00:03.200 --> 00:08.000\n<b>stir</b>",
    "srt": "1\r\n00:00:00,000 --> 00:00:03,200\r\npour\r\n\r\n2\r\n00:00:03,200 --> 00:00:08,000\r\nstir\r\n",
    "milliseconds": 'video,start (ms),end (ms),label\ntea.mp4,0,"3,200",pour\ntea.mp4,3200,8000,stir\n',
    "frames": "fileName;startFrame;endFrame;Action\nTEA.MOV;0;32;pour\ntea;32;80;stir\n",
    "frames at another rate": "start (frames at 25 fps),end (frames at 25 fps),name\n0,80,pour\n80,200,stir\n",
    "timecode": HEADER + "tea.mp4,00:00:00:00,00:00:03:02,pour\ntea.mp4,00:00:03:02,00:00:08:00,stir\n",
    "joined": f"\ufeff{HEADER}tea.mp4,0,3.2,pour\n\ufefflabel,onset_ms,offset_ms,file\nstir,3200,8000,tea.mp4\n",
    "point and slight overlap": HEADER + "tea.mp4,0,3.3,pour\ntea.mp4,2,2,blink\ntea.mp4,3.1,8.4,stir\n",
}


def write_table(path, text):
    path.write_bytes(text.encode())
    return path


def format_project_csv(videos, done_videos):
    return format_tracks_csv([ExportedTrack(name, segments, name in done_videos) for name, segments in videos.items()])


def import_text(directory, text, video, names=("a.mp4", "b.mp4"), **options):
    return import_annotations([write_table(directory / "table.txt", text)], dict.fromkeys(names, video), **options)
