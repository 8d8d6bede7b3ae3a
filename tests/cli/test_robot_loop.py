import re

from built import BUILD, SOURCE, golden_file, kpconv, run, skip


def test_a_message_and_a_pcl_cloud_get_the_same_labels():
    options = ["--neighbor-limits", "20,20,20", "--features", "1,intensity,z,x"]
    kpconv("import", golden_file("networks/open3d_reduced"), "-o", "model", *options)
    printed = run(BUILD / "bin/robot_loop", "model").stdout
    results = re.findall(r"^PointCloud2 (\d: \d+ points.*), in", printed, re.M)
    assert len({result[3:] for result in results}) > 1
    if not (SOURCE / "build/pcl/usr").exists():
        skip("PCL's headers are missing")
    assert re.findall(r"^PCL (\d: \d+ points.*), in", printed, re.M) == results
