"""Sheets and lists kept by hand give their whole ranges, or are refused."""

import pytest

import fastgeo


@pytest.mark.parametrize(
    "text",
    [
        "Network,Size,Site\n10.0.0.0,/24,A\n",
        "Network,Length,Site\n10.0.0.0,24,A\n",
        "Network,CIDR suffix,Site\n10.0.0.0,24,A\n",
        "Mask,Network,Site\n255.255.255.0,10.0.0.0,A\n",
        "Network,Mask,Site\n10.0.0.0,0.0.0.255,A\n",
        "Network,Wildcard,Site\n10.0.0.0,0.0.0.255,A\n10.0.1.1,0.0.0.0,B\n",
        "Network,Mask,Site\n10.0.0.0,255.255.255.0,A\n10.0.2.0/25,,B\n10.0.3.0/25,25,C\n",
    ],
)
def test_a_mask_is_found_wherever_and_however_it_is_written(build, text):
    assert list(build(text).lookup_many(["10.0.0.255", "10.0.1.0"])) == [{"Site": "A"}, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10.0.0.0,255.255.255.0,a\n10.0.1.0,255.255.225.0,b\n", "line 2: .* is not"),
        ("start,end\n10.0.0.1,50\n", "line 2: .*not the same kind"),
        ("src,dst\n10.0.0.1,52.1.1.1\n", "any of the columns 'src', 'dst'"),
        ("IP,Mask,Name\n10.0.0.5,24,a\n10.0.0.6,24,b\n", "--address-columns 1 for single hosts"),
        ("ip,x\n10100100,a\n10.0.0.1,b\n", "line 2: .*lose its dots"),
        ("site,net\nA,10.0.0.0/24 ; 10.0.5.0/24\nB,10.0.1.0/24\n", "line 2: .* is not"),
        *(
            (f"{first}\n10.2.0.0/16\n10.3.0.0/16\n", "line 1: .* is not")
            for first in ("10.1.*", "10.*.1.*", "10/8", "172.16/12", "1.2.3.4 spam", "10.0.0.0/24; 10.0.5.0/24")
        ),
    ],
)
def test_a_row_is_refused_rather_than_misread_or_dropped(build, text, message):
    with pytest.raises(fastgeo.SourceError, match=message):
        build(text)


def test_coordinates_under_their_short_names_move_with_the_location():
    under = [{"network": "10.0.0.0/8", "city": "Boston", "lat": 42.4, "zip": "02108"}]
    index = fastgeo.Index.build([under, [{"network": "10.1.0.0/16", "city": "Berlin"}]])
    assert index.lookup("10.1.0.1") == {"city": "Berlin", "lat": None, "zip": None}
