// The photo is SpaceX's, in the public domain, from scikit-image's sample data. The town of Eastmere is made up.

export const EXAMPLES = [
  {
    title: "A reposted photo",
    claim: "A Falcon 9 rocket launched the DSCOVR satellite from Cape Canaveral.",
    claim_image: "repost.jpg",
    document:
      "After three attempts were called off, the weather cleared on Wednesday. A SpaceX Falcon 9 rocket lifted off " +
      "from Cape Canaveral at sunset and launched the DSCOVR satellite into deep space. From a point about a million " +
      "miles away, it will watch the solar wind and give early warning of storms.",
    document_image: "rocket.jpg",
  },
  {
    title: "A screenshot",
    claim: "",
    claim_image: "post.png",
    document:
      "Engineers finished their yearly inspection on Friday and found no damage. The Eastmere harbour bridge is not " +
      "closed, and it is open to all traffic as usual. Buses are running to their normal timetable.",
  },
  {
    title: "The wrong article",
    claim: "The Eastmere library will stay open until midnight during exams.",
    document:
      "Growers expect a small apple harvest this year, after a late frost in April. Prices at the Saturday market " +
      "have already risen by a tenth.",
  },
];
